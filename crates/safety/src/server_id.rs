use std::fmt;

use crate::{Package, PackageError, ServerUrl, UrlError};

/// What a public grade belongs to: a URL, a package, or one version of a package.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ServerId {
    Url(ServerUrl),
    Package(Package),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error(transparent)]
    Url(#[from] UrlError),
    #[error(transparent)]
    Package(#[from] PackageError),
}

impl ServerId {
    pub fn parse(text: &str) -> Result<Self, IdError> {
        if !Package::is_meant_by(text) {
            return Ok(Self::Url(ServerUrl::parse(text)?));
        }
        let package = Package::parse(text)?;
        if package.version() != package.pinned() {
            return Err(PackageError::NotPinned.into());
        }
        Ok(Self::Package(package))
    }

    pub fn require_public(self, allow_loopback: bool) -> Result<Self, IdError> {
        match self {
            Self::Url(url) => Ok(Self::Url(url.require_public(allow_loopback)?)),
            package => Ok(package),
        }
    }

    pub fn package(&self) -> Option<&Package> {
        if let Self::Package(package) = self { Some(package) } else { None }
    }

    /// What its history is kept under.
    pub fn without_version(&self) -> Self {
        self.package().map_or_else(|| self.clone(), |package| Self::Package(package.latest()))
    }
}

/// The normalised URL, or the package URL.
impl fmt::Display for ServerId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => url.fmt(formatter),
            Self::Package(package) => formatter.write_str(&package.url()),
        }
    }
}
