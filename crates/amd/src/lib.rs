//! AMD's counter catalogs and hardware limits.
