//! What lowtide needs from a cloud, with one fake and one conformance suite.
