//! Rust values in TEXT columns.

use std::{
    fmt::Display,
    ops::{Deref, DerefMut},
    str::FromStr,
};

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, Database, Decode, Encode, Type, encode::IsNull, error::BoxDynError};

/// Stored as JSON.
#[derive(Clone, Debug, Default)]
pub(crate) struct Json<T>(pub T);

/// Stored by `Display`, and read by `FromStr`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Text<T>(pub T);

type Buffer = <Any as Database>::ArgumentBuffer;
type Value<'r> = <Any as Database>::ValueRef<'r>;

impl<T> Type<Any> for Json<T> {
    fn type_info() -> <Any as Database>::TypeInfo {
        <String as Type<Any>>::type_info()
    }
}

impl<T> Type<Any> for Text<T> {
    fn type_info() -> <Any as Database>::TypeInfo {
        <String as Type<Any>>::type_info()
    }
}

impl<T: Serialize> Encode<'_, Any> for Json<T> {
    fn encode_by_ref(&self, buffer: &mut Buffer) -> Result<IsNull, BoxDynError> {
        Encode::<Any>::encode(serde_json::to_string(&self.0)?, buffer)
    }
}

impl<T: Display> Encode<'_, Any> for Text<T> {
    fn encode_by_ref(&self, buffer: &mut Buffer) -> Result<IsNull, BoxDynError> {
        Encode::<Any>::encode(self.0.to_string(), buffer)
    }
}

impl<'r, T: DeserializeOwned> Decode<'r, Any> for Json<T> {
    fn decode(value: Value<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(serde_json::from_str(<&str as Decode<Any>>::decode(value)?)?))
    }
}

impl<'r, T: FromStr<Err: Display>> Decode<'r, Any> for Text<T> {
    fn decode(value: Value<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(
            <&str as Decode<Any>>::decode(value)?.parse().map_err(|why: T::Err| why.to_string())?,
        ))
    }
}

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Json<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
