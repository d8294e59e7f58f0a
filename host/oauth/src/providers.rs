//! What large providers need beyond the MCP specification. Each is known by the path of its sign-in page, which is
//! the same in its national clouds and under a customer's domain.

use url::Url;

#[derive(Clone, Copy, PartialEq)]
pub enum Provider {
    Entra,
    Google,
    Other,
}

impl Provider {
    pub fn of(authorization_endpoint: &str) -> Self {
        match Url::parse(authorization_endpoint).as_ref().map_or("", Url::path) {
            path if path.ends_with("/oauth2/v2.0/authorize") => Self::Entra,
            path if path.starts_with("/o/oauth2/") => Self::Google,
            _ => Self::Other,
        }
    }

    /// As `oauth.parameters`, which win over these: an empty value takes a parameter out.
    pub fn parameters(self) -> &'static [(&'static str, &'static str)] {
        match self {
            // It refuses a `resource` that is not the scopes' application, and only admins may consent anew.
            Self::Entra => &[("resource", ""), ("prompt", "")],
            // Otherwise it gives no refresh token, or one only at a person's first sign-in.
            Self::Google => &[("access_type", "offline"), ("prompt", "consent")],
            Self::Other => &[],
        }
    }
}
