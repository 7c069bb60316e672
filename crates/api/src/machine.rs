//! What a machine is told.

messages! {
    pub struct MachineOrders {
        /// It gets no more traffic, and should finish its work and signal that it is done.
        pub shut_down: bool,
    }
}
