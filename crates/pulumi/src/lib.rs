//! The Pulumi provider for the spotinst, harness and lowtide packages.
