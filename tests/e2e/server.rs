//! Starting, configuring and stopping the server.
