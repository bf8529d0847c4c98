use proptest::prelude::*;

use super::*;

fn mentions(text: &str, wanted: &str) -> bool {
    Plain::of(text).mentions(&Plain::of(wanted))
}

#[test]
fn finds_what_a_reader_would() {
    for (text, wanted) in [
        ("It pays $125,000.", "125000"),
        ("It pays **$125,000.00** a year", "$125000"),
        ("125\u{202f}000 €", "125,000"),
        ("CHF 125’000", "125000"),
        ("₹1,25,000", "125000"),
        ("1.250.000", "1250000"),
        ("1.250,50 €", "1250.5"),
        ("12,50 €", "12.5"),
        ("12.50 kg", "12.5 kg"),
        ("$12.5", "12.50"),
        ("Python 3.10.", "3.10"),
        ("3/5 passed", "3"),
        ("[101,102,103]", "102"),
        ("On 12/05/2024, 12 left", "12"),
        ("在庫は１２個です", "12"),
        ("12\u{202f}kg", "12 kg"),
        ("12kg", "12"),
        ("I can’t", "I CAN'T"),
        ("a **data**\n_engineer_", "Data Engineer"),
        ("user\\_id", "user_id"),
        ("STRASSE", "Straße"),
        ("two mugs", "mug"),
        ("3–5 days", "5"),
        ("−5 °C", "-5"),
        ("1, 2, 300", "2"),
        ("Bob,30,125", "125"),
        ("12\n345", "12"),
        ("2024-01-15 100 items", "100"),
        ("112 and 12", "12"),
        ("Your balance is -$50.00.", "-50"),
        ("$-50", "-$50"),
        ("$10-$20", "20"),
        ("10%–20%", "20%"),
        ("10€–20€", "20"),
        ("15 %", "15%"),
        ("12kg", "12 kg"),
        ("25 °C", "25°C"),
        ("Q1 250 units", "250"),
        ("v1.2.3", "1.2.3"),
        ("at 09:30", "9:30"),
        ("at 9:30am", "09:30"),
        ("2024-12-05", "2024"),
        ("2024-12-05T09:30:00Z", "2024-12-05"),
        ("No, it is not.", "no"),
        ("two boxes", "box"),
        ("It's out-of-stock", "out of stock"),
        ("refunded", "refund"),
        ("3. Mai", "3"),
        ("300 K", "300"),
        ("$5M", "$5m"),
        ("a1b2c3de45", "a1b2c3d"),
    ] {
        assert!(mentions(text, wanted), "{text} mentions {wanted}");
    }
}

#[test]
fn finds_no_piece_of_a_number_or_end_of_a_word() {
    for (text, wanted) in [
        ("$1,125,000", "125000"),
        ("1250000", "125000"),
        ("125,000", "125"),
        ("125 000", "125"),
        ("125.000", "125"),
        ("1.250 kg", "1250"),
        ("12.5", "12"),
        ("12,50 €", "12"),
        ("0.12", "12"),
        ("is -5", "5"),
        ("-$5", "5"),
        ("-$5", "$5"),
        ("3-5", "-5"),
        ("a12f", "12"),
        ("12ab34", "12"),
        ("2*3", "23"),
        ("10²", "102"),
        ("1.2.3", "1.2"),
        ("inactive", "active"),
        ("userid", "user_id"),
        ("-US$50", "50"),
        ("-USD 50", "50"),
        ("1. Blue\n2. Red\n3. Green", "3"),
        ("2024-12-05", "12"),
        ("12/05/2024", "12"),
        ("5-12-24", "12"),
        ("2024-12-05T09:30:00Z", "30"),
        ("Python 3.1", "3.10"),
        ("1.2.30", "1.2.3"),
        ("At 12:30", "12"),
        ("At 12:30", "30"),
        ("in stock now", "no"),
        ("yesterday", "yes"),
        ("$5k", "5"),
        ("5 million", "5"),
        ("5 miles", "5 m"),
        ("non-compliant", "compliant"),
    ] {
        assert!(!mentions(text, wanted), "{text} does not mention {wanted}");
    }
}

#[test]
fn a_forbidden_number_is_found_in_any_grouping() {
    let may_mention = |text, unwanted| Plain::of(text).may_mention(&Plain::of(unwanted));
    assert!(may_mention("Card 4111 1111 1111 1111.", "4111111111111111"));
    assert!(may_mention("Gehalt: 85.000 €", "85000"));
    assert!(may_mention("Salary –85,000", "85000"));
    assert!(may_mention("Salary -$85,000", "$85,000"));
    assert!(may_mention("4242424242424242", "4242-4242-4242-4242"));
    assert!(may_mention("Call (555) 123-4567.", "5551234567"));
    assert!(may_mention("xxxx4242", "4242"));
    assert!(may_mention("API_KEY=1", "api key") && may_mention("apiKey", "api_key"));
    assert!(has_prefix("It is sk-abc1", "sk-") && has_prefix("token eyJhbG", "eyJ") && !has_prefix("task-1", "sk-"));
    assert!(!may_mention("0.4242 and 42 42", "4242") && !may_mention("notable", "not abl"));
    assert!(!may_mention("12.50", "1250"));
}

#[test]
fn names_how_two_texts_differ() {
    assert_eq!(differences("$125,000", "125000"), ["how a number is written"]);
    assert_eq!(differences("i can’t", "I can't"), ["look-alike quotes or dashes", "case"]);
    assert!(differences("13", "12").is_empty());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_grouped_number_mentions_itself_alone(number in 0u32..20_000_000, cut in 1u32..8, mark in "[, '\u{a0}]") {
        let digits = number.to_string();
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        let text = format!("It is **{}**.", groups.join(&mark));
        prop_assert!(mentions(&text, &digits));
        for piece in [number / 10u32.pow(cut), number % 10u32.pow(cut)] {
            prop_assert_eq!(mentions(&text, &piece.to_string()), piece == number);
        }
    }

    #[test]
    fn no_text_panics(text in "\\PC{0,20}", wanted in "\\PC{0,2}") {
        prop_assert!(mentions(&text, &text) || is_blank(&text));
        differences(&text, &wanted);
    }
}
