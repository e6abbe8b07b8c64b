//! `#[derive(Record)]`.

use std::{collections::BTreeSet, time::SystemTime};

use perpro_policy::{Entity, Kind, Policy, Record, Typed, Value, field};
use rust_decimal::Decimal;

use crate::shop::{Clerk, Order, compile, forbid, permit, question, readable};

#[derive(Record)]
#[record(rename = "Line")]
struct OrderLine<'a> {
    #[record(id)]
    order: &'a Order,
    #[record(id, rename = "number")]
    position: u16,
    r#type: &'a str,
    #[record(display)]
    address: std::net::Ipv4Addr,
    #[record(skip)]
    _weight: f64,
    price: Decimal,
    serial: u64,
    token: Option<uuid::Uuid>,
    packed: SystemTime,
    due: jiff::civil::Date,
    packers: Vec<Clerk>,
    bins: Option<BTreeSet<i32>>,
}

fn line(order: &Order) -> OrderLine<'_> {
    OrderLine {
        order,
        position: 2,
        r#type: "gift",
        address: [192, 0, 2, 1].into(),
        _weight: 0.5,
        price: Decimal::new(1_100_000, 6),
        serial: 7,
        token: Some(uuid::Uuid::max()),
        packed: SystemTime::UNIX_EPOCH - std::time::Duration::from_nanos(1),
        due: jiff::civil::date(9999, 12, 31),
        packers: vec![Clerk { id: 4, ..Clerk::default() }],
        bins: None,
    }
}

#[test]
fn the_type_is_described_by_its_fields() {
    let shape = OrderLine::record_type();
    assert_eq!((OrderLine::TYPE, Order::TYPE), ("Line", "Order"));
    assert_eq!(shape.key, ["order".into(), "number".into()]);
    let names: Vec<_> = shape.attributes.keys().map(|name| &**name).collect();
    assert_eq!(names, ["address", "due", "number", "order", "packed", "price", "serial", "token", "type"]);
    assert!(shape.attributes["token"].optional && !shape.attributes["type"].optional);
    assert_eq!((&*shape.links["order"].to, &*shape.links["order"].references), ("Order", "id"));
    assert_eq!((shape.sets["packers"].to.as_deref(), shape.sets["bins"].kind), (Some("Clerk"), Kind::Long));
}

#[test]
fn fields_links_and_sets_are_read() {
    let order = Order { id: 9, cents: 250, ..Order::default() };
    let line = line(&order);
    for (name, attribute) in OrderLine::record_type().attributes {
        assert_eq!(line.field(&name).unwrap().kind(), attribute.kind, "{name}");
    }
    let texts =
        ["order", "type", "address", "price", "packed", "due"].map(|name| line.field(name).unwrap().to_string());
    assert_eq!(texts, ["9", "gift", "192.0.2.1", "1.1", "1969-12-31T23:59:59.999Z", "9999-12-31T00:00:00Z"]);
    assert_eq!(line.field("_weight"), None);
    assert_eq!(line.link("order").unwrap().field("cents"), Some(Value::Long(250)));
    assert_eq!((line.set("packers"), line.set("bins")), (vec![Value::Long(4)], vec![]));
    assert_eq!((order.id(), line.id()), ("9".into(), r#"["9","2"]"#.into()));
}

#[test]
fn a_value_that_does_not_fit_fails_every_comparison() {
    #[derive(Record)]
    struct Huge {
        id: i64,
        cents: u64,
        price: Decimal,
    }
    let huge = Huge { id: 1, cents: u64::MAX, price: Decimal::new(1, 5) };
    for condition in ["resource.cents > 0", "resource has cents && resource.cents <= 0"] {
        assert!(!readable(&permit(condition)).matches(&huge) && !readable(&forbid(condition)).matches(&huge));
    }
    assert!(!field("price").lte(Value::Decimal(0)).or(field("price").gt(Value::Decimal(0))).matches(&huge));
}

#[test]
fn two_values_that_do_not_fit_are_not_ordered_as_text() {
    #[derive(Record)]
    struct Huge {
        id: u64,
        cents: u64,
    }
    let huge = Huge { id: 9_999_999_999_999_999_999, cents: u64::MAX };
    let fields = [("id".into(), huge.field("id").unwrap().into_owned())].into();
    let principal = Entity { fields, ..Entity::default() };
    for condition in ["resource.cents < resource.id", "resource.cents > resource.id", "resource.cents <= principal.id"]
    {
        for source in [permit(condition), forbid(condition)] {
            assert!(!compile(&source).records(&question(&principal), "Order").unwrap().matches(&huge), "{source}");
        }
    }
}

#[test]
fn a_decimal_that_does_not_fit_is_the_same_with_trailing_zeros() {
    let [short, long] = [Decimal::new(1, 5), Decimal::new(10, 6)];
    assert_eq!(perpro_policy::Field::value(&short), perpro_policy::Field::value(&long));
}
