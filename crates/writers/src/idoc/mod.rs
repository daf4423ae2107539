//! SAP IDocs, flat and as XML. A record's envelope is the IDoc's control record.

mod control;
mod flat;
mod xml;

pub(crate) use self::flat::FlatIdocWriter;
pub(crate) use self::xml::XmlIdocWriter;
