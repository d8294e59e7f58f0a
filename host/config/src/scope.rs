//! Which callers see a server, and under what name.

use std::path::{Component, PathBuf};

use crate::{ResolveError, ServerConfig, Variables, validate_name, variables::expand};

impl ServerConfig {
    /// Each of its `projects`, as a whole path with variables expanded.
    pub fn project_folders<'a>(
        &'a self,
        variables: &'a Variables,
    ) -> impl Iterator<Item = Result<PathBuf, ResolveError>> + 'a {
        self.projects.iter().map(|written| {
            let folder = variables.absolute(expand(written, &mut |name| variables.get_shared(name))?)?;
            match folder.components().any(|part| part == Component::ParentDir) {
                true => Err(ResolveError::Invalid("`projects`: write each folder without `..`".into())),
                false => Ok(folder),
            }
        })
    }

    pub(crate) fn check_scope(&self, variables: &Variables) -> Result<(), ResolveError> {
        self.project_folders(variables).try_for_each(|folder| folder.map(drop))?;
        let clients = self.clients.iter().map(|client| ("clients", client));
        clients.chain(self.alias.iter().map(|alias| ("alias", alias))).try_for_each(|(key, name)| {
            validate_name(name).map_err(|cause| ResolveError::Invalid(format!("`{key}`: {cause}")))
        })
    }
}
