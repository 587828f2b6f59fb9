//! What every API's probe shares: the settings, the spool and the panic guard.
