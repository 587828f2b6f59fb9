//! Counter sessions for OpenGL and OpenGL ES.
