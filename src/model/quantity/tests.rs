use super::*;

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap_or_else(|_| panic!("{text} is a quantity"))
}

#[test]
fn display_is_canonical() {
    for (text, canonical) in [
        ("0Gi", "0"),
        ("1.5", "1500m"),
        ("2000m", "2"),
        ("+012000", "12k"),
        ("1.5Gi", "1536Mi"),
        ("33554432Ki", "32Gi"),
        ("0.5Ki", "512"),
        ("1.0001Ki", "1024102400u"),
        ("-.25", "-250m"),
        ("5.", "5"),
        ("12e4", "120e3"),
        ("1E0", "1"),
        ("1E", "1E"),
        ("0.1n", "1n"),
        ("-1e-400", "-1e-9"),
        ("1.0000000000000000000000000000000000000000000001", "1000000001n"),
        ("9Ei", "9223372036854775807"),
        ("5000E", "5000E"),
    ] {
        assert_eq!(quantity(text).to_string(), canonical, "{text}");
    }
}

#[test]
fn malformed_text_is_refused() {
    for text in
        ["", " 1", "1 Gi", "1K", "1gi", "1GB", "1e", "1e1.5", "1.2.3", "--1", "0x10", "１", "1e99999999999999999999"]
    {
        assert_eq!(text.parse::<Quantity>(), Err(InvalidQuantity), "{text}");
    }
}

#[test]
fn comparison_is_exact_and_by_value() {
    assert_eq!(quantity("1Ki"), quantity("1.024e3"));
    assert!(quantity("9007199254740993") > quantity("9007199254740992"));
    assert!(quantity("1e9223372036854775807") > quantity("1e29"));
    assert_eq!(quantity("0e9223372036854775807"), Quantity::ZERO);
    assert_eq!(quantity("1.5e-9223372036854775808"), quantity("1n"));
}

#[test]
fn conversions_follow_the_written_scale() {
    assert_eq!(quantity("0.3").approximate(), 3.0 * 0.1);
    assert_eq!(quantity("300m").approximate(), 300.0 * 0.001);
    assert_eq!(quantity("1.5Gi").approximate(), 1_610_612_736e9 * 1e-9);
    assert_eq!(quantity("7k").as_integer(), Some(7000));
    for text in ["1000m", "1.5Gi", "10E"] {
        assert_eq!(quantity(text).as_integer(), None, "{text}");
    }
}

#[test]
fn sums_are_exact_until_they_overflow() {
    assert_eq!(quantity("0.1").checked_add(quantity("0.2")), Some(quantity("300m")));
    assert_eq!(Quantity::ZERO.saturating_add(quantity("1Gi")).saturating_sub(quantity("2Gi")).to_string(), "-1Gi");
    let most = quantity("1e40");
    assert_eq!(most.checked_add(quantity("1")), None);
    assert_eq!(most.saturating_add(most), most);
    assert_eq!(quantity("-1e40").checked_sub(most), None);
}

#[test]
fn serde_reads_numbers_and_writes_text() {
    let read: Vec<Quantity> = serde_json::from_str(r#"[4, -4, 0.5, "2048Mi"]"#).unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), r#"["4","-4","500m","2Gi"]"#);
}

#[test]
fn the_canonical_form_keeps_the_value() {
    let mut random = fastrand::Rng::with_seed(7);
    let suffixes = [&DECIMAL_SUFFIXES[..], &BINARY_SUFFIXES, &["e-12", "e5", "E+20"]].concat();
    for _ in 0..5000 {
        let (whole, fraction) = (random.i64(..) >> random.u32(..64), random.u32(..) >> random.u32(..32));
        let suffix = suffixes[random.usize(..suffixes.len())];
        let text = if random.bool() { format!("{whole}{suffix}") } else { format!("{whole}.{fraction}{suffix}") };
        assert_eq!(quantity(&quantity(&text).to_string()), quantity(&text), "{text}");
    }
}
