//! Wrong keys, malformed requests and other bad input.
