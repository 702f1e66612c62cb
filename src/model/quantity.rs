//! Kubernetes resource quantities.

/// An exact amount of a resource, such as `1500m` or `16Gi`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    nanos: i128,
}

impl Quantity {
    /// The value that Kubernetes' `AsApproximateFloat64` gives.
    pub fn approximate(self) -> f64 {
        self.nanos as f64 / 1e9
    }
}
