//! How a cluster should get the room that it is asked for, as Kueue's ProvisioningRequestConfigs have it.

use std::sync::Arc;

use super::Name;

#[derive(Debug, PartialEq)]
pub struct ProvisioningClass {
    /// The ProvisioningRequestConfig's name.
    pub config: Name,
    pub class: Name,
    /// Those that it manages. Empty for all.
    pub resources: Vec<Name>,
}

/// In the order of their configs' names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProvisioningClasses(pub Arc<[ProvisioningClass]>);

impl ProvisioningClasses {
    /// Of the configs that manage `resource`: the one named as the Placement, or one that lists it, or any.
    pub fn of(&self, placement: &Name, resource: &Name) -> Option<&Name> {
        let managing = self.0.iter().filter(|it| it.resources.is_empty() || it.resources.contains(resource));
        managing.min_by_key(|it| (it.config != *placement, it.resources.is_empty())).map(|it| &it.class)
    }
}
