//! Local scripts.
