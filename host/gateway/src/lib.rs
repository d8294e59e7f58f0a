//! Servers, agents and the one call path of Mews.
