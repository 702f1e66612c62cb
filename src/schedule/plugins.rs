//! The filters and prioritizers that a hub knows by name, and the profiles that combine them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::prioritizers::{Allocatable, BALANCE, Balance, SPREAD, STEADY, Steady};
use super::{CAPACITY, Filter, Prioritizer};
use crate::api::keys;
use crate::model::{Mistake, Name, Placement, unknown};

/// The prioritizers that a policy builds itself, from other parts of the Placement.
const SPECIAL: [&str; 2] = [SPREAD, CAPACITY];

type BuildFilter = dyn Fn(&Placement) -> Result<Option<Arc<dyn Filter>>, Mistake> + Send + Sync;
type BuildPrioritizer = dyn Fn(&Placement, Option<&str>) -> Result<Arc<dyn Prioritizer>, String> + Send + Sync;

/// Which plugins run for a Placement, and with what default weights. Predicates and taints always apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Profile {
    pub filters: Vec<Name>,
    /// What the mode `Additive` starts from.
    pub weights: BTreeMap<Name, i32>,
}

#[derive(Clone)]
pub struct Plugins {
    filters: BTreeMap<Name, Arc<BuildFilter>>,
    prioritizers: BTreeMap<Name, Arc<BuildPrioritizer>>,
    profiles: BTreeMap<Name, Profile>,
    default_profile: Name,
}

impl Plugins {
    /// The profile that exists from the start. It has OCM's weights, and every registered filter.
    pub const DEFAULT_PROFILE: &str = "default";

    pub fn built_in() -> Self {
        let weights = [(BALANCE, 1), (STEADY, 1), (SPREAD, 2)].map(|(name, weight)| (name.into(), weight)).into();
        let plugins = Self {
            filters: BTreeMap::new(),
            prioritizers: BTreeMap::new(),
            profiles: [(Self::DEFAULT_PROFILE.into(), Profile { filters: Vec::new(), weights })].into(),
            default_profile: Self::DEFAULT_PROFILE.into(),
        };
        plugins
            .with_prioritizer(BALANCE, |_| Balance)
            .with_prioritizer(STEADY, |_| Steady)
            .with_prioritizer("ResourceAllocatableCPU", |_| Allocatable("cpu".into()))
            .with_prioritizer("ResourceAllocatableMemory", |_| Allocatable("memory".into()))
            .with_parameterised_prioritizer("ResourceAllocatable", |_, resource| Ok(Allocatable(resource.into())))
    }

    /// Adds a filter, to the default profile too. `build` gives `None` for a Placement that it does not concern.
    pub fn with_filter<F: Filter + 'static>(
        mut self,
        name: &str,
        build: impl Fn(&Placement) -> Result<Option<F>, Mistake> + Send + Sync + 'static,
    ) -> Self {
        let build = move |placement: &Placement| Ok(build(placement)?.map(|filter| Arc::new(filter) as _));
        self.filters.insert(name.into(), Arc::new(build));
        self.profiles.entry(Self::DEFAULT_PROFILE.into()).or_default().filters.push(name.into());
        self
    }

    /// Adds a prioritizer, which a Placement names as `builtIn: NAME`.
    pub fn with_prioritizer<P: Prioritizer + 'static>(
        self,
        name: &str,
        build: impl Fn(&Placement) -> P + Send + Sync + 'static,
    ) -> Self {
        self.register(name, move |placement, parameter| match parameter {
            None => Ok(Arc::new(build(placement))),
            Some(_) => Err("this prioritizer takes nothing after its name".into()),
        })
    }

    /// Adds a prioritizer, which a Placement names as `builtIn: NAME:PARAMETER`.
    pub fn with_parameterised_prioritizer<P: Prioritizer + 'static>(
        self,
        name: &str,
        build: impl Fn(&Placement, &str) -> Result<P, String> + Send + Sync + 'static,
    ) -> Self {
        let missing = format!("this prioritizer needs a parameter, as in {name}:VALUE");
        self.register(name, move |placement, parameter| match parameter {
            None | Some("") => Err(missing.clone()),
            Some(parameter) => Ok(Arc::new(build(placement, parameter)?)),
        })
    }

    /// Adds or replaces a profile. Fails on a plugin that is not registered.
    pub fn with_profile(mut self, name: &str, profile: Profile) -> Result<Self, String> {
        if let Some(filter) = profile.filters.iter().find(|filter| !self.filters.contains_key(*filter)) {
            return Err(unknown("filter", filter, self.filters.keys().map(Name::as_str)));
        }
        for prioritizer in profile.weights.keys().filter(|name| !SPECIAL.contains(&name.as_str())) {
            self.builder(prioritizer)?;
        }
        self.profiles.insert(name.into(), profile);
        Ok(self)
    }

    /// Sets the profile of the Placements that name none.
    pub fn with_default_profile(mut self, name: &str) -> Result<Self, String> {
        self.profile(name)?;
        self.default_profile = name.into();
        Ok(self)
    }

    pub fn profiles(&self) -> &BTreeMap<Name, Profile> {
        &self.profiles
    }

    pub(super) fn profile_of(&self, placement: &Placement) -> Result<&Profile, Mistake> {
        let name = placement.annotations.get(keys::PROFILE).unwrap_or(&self.default_profile);
        self.profile(name).map_err(|problem| Mistake::annotation(keys::PROFILE, problem))
    }

    pub(super) fn filter(&self, name: &str, placement: &Placement) -> Result<Option<Arc<dyn Filter>>, Mistake> {
        self.filters[name](placement)
    }

    pub(super) fn prioritizer(&self, name: &str, placement: &Placement) -> Result<Arc<dyn Prioritizer>, String> {
        self.builder(name)?(placement, name.split_once(':').map(|(_, parameter)| parameter))
    }

    fn profile(&self, name: &str) -> Result<&Profile, String> {
        self.profiles.get(name).ok_or_else(|| unknown("profile", name, self.profiles.keys().map(Name::as_str)))
    }

    fn builder(&self, name: &str) -> Result<&Arc<BuildPrioritizer>, String> {
        let stem = name.split_once(':').map_or(name, |(stem, _)| stem);
        let known = self.prioritizers.keys().map(Name::as_str).chain(SPECIAL);
        self.prioritizers.get(stem).ok_or_else(|| unknown("prioritizer", name, known))
    }

    fn register(
        mut self,
        name: &str,
        build: impl Fn(&Placement, Option<&str>) -> Result<Arc<dyn Prioritizer>, String> + Send + Sync + 'static,
    ) -> Self {
        self.prioritizers.insert(name.into(), Arc::new(build));
        self
    }
}
