//! Rust values in TEXT and BIGINT columns.

use std::{fmt::Display, str::FromStr};

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, Database, Decode, Encode, Row, Type, any::AnyRow, encode::IsNull, error::BoxDynError,
};

use crate::domain::{
    BypassId, KeyId, MissionName, PersonName, PolicyName, PushId, TemplateName, Time, WaiverId,
};

/// Stored as JSON.
#[derive(Clone, Debug, Default)]
pub(super) struct Json<T>(pub T);

/// Stored by `Display`, and read by `FromStr`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Text<T>(pub T);

/// SQLite's time to prepare and bind a statement grows with the square of its parameters.
pub(super) const ROWS_PER_INSERT: usize = 50;

/// The `VALUES` of an insert of several rows: `($1, $2), ($3, $4)`.
pub(super) fn placeholders(rows: usize, columns: usize) -> String {
    let row = |row: usize| {
        let cells = (1..=columns).map(|column| format!("${}", row * columns + column));
        format!("({})", Vec::from_iter(cells).join(", "))
    };
    Vec::from_iter((0..rows).map(row)).join(", ")
}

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

/// Lets a domain type be bound and read as the column type `$column`.
macro_rules! stored_as {
    ($column:ty, $encode:expr, $decode:expr, $($name:ty),*) => {$(
        impl Type<Any> for $name {
            fn type_info() -> <Any as Database>::TypeInfo {
                <$column as Type<Any>>::type_info()
            }
        }

        impl Encode<'_, Any> for $name {
            fn encode_by_ref(&self, buffer: &mut Buffer) -> Result<IsNull, BoxDynError> {
                <$column as Encode<Any>>::encode($encode(self), buffer)
            }
        }

        impl<'r> Decode<'r, Any> for $name {
            fn decode(value: Value<'r>) -> Result<Self, BoxDynError> {
                $decode(<$column as Decode<Any>>::decode(value)?)
            }
        }
    )*};
}

stored_as!(i64, |time: &Time| time.millis(), |millis| Ok(Time::from_millis(millis)), Time);
stored_as!(
    String,
    ToString::to_string,
    |text: String| Ok(text.parse()?),
    BypassId,
    KeyId,
    MissionName,
    PersonName,
    PolicyName,
    PushId,
    TemplateName,
    WaiverId
);

/// Reads the columns that hold JSON or text forms.
pub(super) trait Columns {
    fn json<T: DeserializeOwned>(&self, column: &str) -> sqlx::Result<T>;
    fn json_or_null<T: DeserializeOwned>(&self, column: &str) -> sqlx::Result<Option<T>>;
    fn text<T: FromStr<Err: Display>>(&self, column: &str) -> sqlx::Result<T>;
    fn text_or_null<T: FromStr<Err: Display>>(&self, column: &str) -> sqlx::Result<Option<T>>;
}

impl Columns for AnyRow {
    fn json<T: DeserializeOwned>(&self, column: &str) -> sqlx::Result<T> {
        Ok(self.try_get::<Json<T>, _>(column)?.0)
    }

    fn json_or_null<T: DeserializeOwned>(&self, column: &str) -> sqlx::Result<Option<T>> {
        Ok(self.try_get::<Option<Json<T>>, _>(column)?.map(|json| json.0))
    }

    fn text<T: FromStr<Err: Display>>(&self, column: &str) -> sqlx::Result<T> {
        Ok(self.try_get::<Text<T>, _>(column)?.0)
    }

    fn text_or_null<T: FromStr<Err: Display>>(&self, column: &str) -> sqlx::Result<Option<T>> {
        Ok(self.try_get::<Option<Text<T>>, _>(column)?.map(|text| text.0))
    }
}

/// Implements `FromRow` for a domain type. A field is read from the column of its name, unless it has an expression.
macro_rules! from_row {
    ($name:ty, |$row:ident| { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        impl sqlx::FromRow<'_, sqlx::any::AnyRow> for $name {
            fn from_row($row: &sqlx::any::AnyRow) -> sqlx::Result<Self> {
                Ok(Self { $($field: from_row!(@field $row, $field $(, $value)?)),* })
            }
        }
    };
    (@field $row:ident, $field:ident) => { sqlx::Row::try_get($row, stringify!($field))? };
    (@field $row:ident, $field:ident, $value:expr) => { $value };
}
pub(super) use from_row;
