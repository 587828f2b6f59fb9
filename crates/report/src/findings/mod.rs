//! What is slow, why, and what to try.
