//! The attributes of keys: their values, the records that hold them, and the indexes that conditions are answered from.

mod column;
mod encoding;
mod postings;
mod ranges;
mod record;
mod records;
mod schema;
mod store;
mod table;
mod term;
mod value;

pub use encoding::{append, decode, encode, take};
pub use ranges::Interval;
pub use record::Record;
pub use records::Records;
pub use schema::Schema;
pub use store::AttributeStore;
pub use table::AttributeTable;
pub use term::{Kind, Kinds, Term};
pub use value::{Attributes, Value};
