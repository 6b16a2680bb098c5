//! Files as people save them give the same documents as clean ones.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::{Desk, Ran};

const CSV: &str = "id,name,unit_price,barcode
007,Café mug,1039.5,0012345678905
8,NA,,4006381333931
";
const FIRST: &str =
    r#"{"id": "007", "name": "Café mug", "unit_price": 1039.5, "barcode": "0012345678905"}"#;
const SECOND: &str = r#"{"id": 8, "name": "NA", "barcode": "4006381333931"}"#;

fn expected() -> Value {
    json!([
        {"id": "007", "name": "Café mug", "unit_price": 1039.5, "barcode": "0012345678905"},
        {"id": "8", "name": "NA", "barcode": "4006381333931"},
    ])
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn every_spelling_of_a_file_gives_the_same_documents() {
    let desk = Desk::without_worker().await;
    let semicolons = CSV.replace(',', ";");
    let (header, rows) = CSV.split_once('\n').unwrap();
    let array = format!("[\n{FIRST},\n{SECOND}\n]");
    let files: Vec<(&str, Vec<u8>)> = vec![
        ("clean.csv", CSV.into()),
        ("bom-crlf.csv", format!("\u{feff}{}", CSV.replace('\n', "\r\n")).into()),
        ("cr.csv", CSV.replace('\n', "\r").into()),
        ("unended.csv", CSV.trim_end().into()),
        ("tabs.tsv", CSV.replace(',', "\t").into()),
        ("comma.csv", semicolons.replace("1039.5", "1039,5").into()),
        ("thousands.csv", semicolons.replace("1039.5", "1.039,5").into()),
        ("grouped.csv", CSV.replace("1039.5", "\"1,039.5\"").into()),
        ("spaced.csv", CSV.replace(',', " , ").replace("NA", "\"NA\"").into()),
        ("guarded.csv", CSV.replace("007", "=\"007\"").into()),
        ("gaps.csv", CSV.replace('\n', "\n\n,,,\n").into()),
        ("title.csv", format!("Spring catalogue,,,\nExported,Monday\n\n{CSV}").into()),
        ("header.csv", format!(" ID ,NAME,Unit Price ($),Barcode\n{rows}").into()),
        ("joined.csv", CSV.replace("\n8,", &format!("\n\u{feff}{header}\n8,")).into()),
        ("packed.csv.gz", gzip(CSV)),
        ("unicode.txt", utf16(&format!("\u{feff}{CSV}"))),
        ("windows.csv --encoding windows-1252", latin1(CSV)),
        ("array.json", array.clone().into()),
        ("bom.json", format!("\u{feff}{}", array.replace('\n', "\r\n")).into()),
        ("arrays.json", format!("[{FIRST}]\n[{SECOND}]").into()),
        ("jq.json", format!("{FIRST}\n{SECOND}").replace(", ", ",\n").into()),
        ("page.json --records items", format!(r#"{{"n": [2], "items": {array}}}"#).into()),
        ("lines.jsonl", format!("{FIRST}\r\n\r\n{SECOND}").into()),
        ("nameless", gzip(&format!("{FIRST}\n{SECOND}\n"))),
    ];
    for (number, (arguments, content)) in files.iter().enumerate() {
        desk.save(arguments.split(' ').next().unwrap(), content);
        desk.run(&format!("import {arguments} -i i{number} --no-wait")).await.ok();
        assert_eq!(desk.stored(&format!("i{number}")).await, expected(), "{arguments}");
    }

    let mut piped = desk.command("import - -i piped --no-wait");
    piped.stdin(std::fs::File::open(desk.dir.path().join("packed.csv.gz")).unwrap());
    Ran::from(piped).await.ok();
    assert_eq!(desk.stored("piped").await, expected());
}

#[tokio::test]
async fn a_file_in_doubt_is_refused_with_its_cause_before_anything_is_written() {
    let desk = Desk::without_worker().await;
    let packed = gzip(&super::catalogue(1_000));
    let late_bad_byte = [super::catalogue(30_000).as_bytes(), b"x,\xff\n"].concat();
    let half_a_pair =
        [utf16("\u{feff}{\"id\":1}\n{\"id\":\""), vec![0, 0xd8], utf16("\"}")].concat();
    let huge = format!("[{{\"id\": 1}},\n{{\"id\": \"{}\"}}]", "x".repeat(9 << 20));
    let files: Vec<(&str, Vec<u8>, &str)> = vec![
        ("a.csv", "id,Name,name\n1,a,b".into(), "has \"name\" twice, as columns 2"),
        ("a.csv", "id,name\n1,\"open\n2,b\n3,\"c\"".into(), "a quote on line 2 is not closed"),
        ("a.csv", "id;weight\n1;1.234".into(), "line 2 has `1.234`: pass --decimal"),
        ("a.csv", "sku,size\na,1\nb,1".into(), "sku is unique, so try --id-field \"sku\""),
        ("a.csv", "id,name\n4.00638E+12,a".into(), "a spreadsheet has rounded the id"),
        ("a.csv", "id,name\n".into(), "it holds no records"),
        ("a.csv", latin1(CSV), "line 2 is not UTF-8: name the encoding"),
        ("a.csv", utf16("id,name\n1,a\n"), "line 1 is not UTF-8: name the encoding"),
        (
            "a.csv --encoding shift_jis",
            b"id,a\n1,\x82\xa0\n2,\x82 ".into(),
            "line 3 is not Shift_JIS",
        ),
        ("a.csv --encoding euc-kr", late_bad_byte, "line 30002 is not EUC-KR"),
        ("a.jsonl", half_a_pair, "line 2 is not UTF-16LE"),
        ("a.csv", "id,a,b\n1,x,y\nb,a,id\nz,w,2".into(), "line 3 is a second header"),
        ("a.tsv", "id\tstock\n1\t1.400".into(), "line 2 has `1.400`: pass --decimal"),
        ("a.csv --field a:string[]", "id,a\n1,x\n2,x|y".into(), "pass --list-separator '|'"),
        ("a.csv --field a:float[]", "id;a\n1;24,50".into(), "may be one number or two"),
        ("a.csv --field a:float[]", "id,a\n1,\"1,250.5\"".into(), "may be one number or two"),
        ("a.xlsx", b"PK\x03\x04".into(), "save it as CSV"),
        ("a.csv.gz", packed[..packed.len() / 2].into(), "cannot import a.csv.gz"),
        ("a.json", "".into(), "it holds no records"),
        ("a.json", latin1(&format!("[\n{FIRST}]")), "line 2 is not UTF-8: name the encoding"),
        ("a.json", "\n[{\"id\": 1},\n{\"id\": NaN}]".into(), "line 3 is not JSON"),
        ("a.json", "[{\"id\": 1},\n{\"id\": 2}".into(), "the file ends early"),
        ("a.json", huge.into(), "line 2: the record is over 8 MiB"),
        ("a.json", "{\"items\": [{\"id\": 1}]}".into(), "pass --records \"items\""),
        ("a.json --records rows", "{\"items\": []}".into(), "has no key \"rows\""),
    ];
    for (arguments, content, cause) in files {
        desk.save(arguments.split(' ').next().unwrap(), content);
        desk.run(&format!("import {arguments} -i shop")).await.failed().says(cause);
    }
    assert_eq!(desk.world.count("indexes").await, 0);
}

#[tokio::test]
async fn a_bad_record_fails_alone_and_is_named_by_its_line() {
    let desk = Desk::without_worker().await;
    desk.world.api.create_products("shop").await;
    let csv = "id,title,price\r\n1,\"two\r\nlines\",5\r\n\r\n2,b,cheap\r\n3,c\r\n,d,1\r\n5,e,1\r\n";
    let lines =
        "{\"id\":1,\"title\":\"a\"}\n\n{\"id\":2\n[]\n{\"id\":4}\n{\"id\":5,\"title\":\"e\"}";
    let array = "[\n{\"id\":1,\n\"title\":\"a\"},\n7,\n{\"id\":3,\n\"title\":3},{\"id\":5,\"title\":\"e\"}]";
    let files = [
        ("a.csv", csv, &[5, 6, 7][..]),
        ("a.jsonl", lines, &[3, 4, 5]),
        ("a.json", array, &[4, 5]),
    ];
    for (name, content, bad_lines) in files {
        desk.save(name, content);
        let ran = desk.run(&format!("import {name} -i shop --no-wait --force --json")).await;
        let summary = ran.failed().json();
        let failures = summary["failures"].as_array().unwrap();
        let lines: Vec<_> = failures.iter().map(|f| f["line"].as_u64().unwrap()).collect();
        assert_eq!((&lines[..], &summary["counts"]["pending"]), (bad_lines, &json!(2)), "{name}");
    }
    let ran = desk.run("import a.csv -i shop --no-wait --failures bad.jsonl").await;
    ran.failed().says("line 5 (id \"2\"): price: expected int64, got \"cheap\"");
    let logged = std::fs::read_to_string(desk.dir.path().join("bad.jsonl")).unwrap();
    assert_eq!(logged.lines().count(), 3);
    assert_eq!(desk.stored("shop").await[0]["title"], "two\nlines");
}

#[tokio::test]
async fn options_settle_what_a_table_leaves_open() {
    let desk = Desk::without_worker().await;
    desk.save("a.csv", "SKU;Weight;Tags;Sale;id\na;1.234;red|blue;yes;9\n");
    let options = "--decimal comma --list-separator | --field tags:string[] --field sale:bool";
    desk.run(&format!("import a.csv -i shop --id-field sku --no-wait {options}")).await.ok();
    let document = json!({
        "id": "a", "sku": "a", "weight": 1234, "tags": ["red", "blue"], "sale": true,
        "original_id": "9",
    });
    assert_eq!(desk.stored("shop").await, json!([document]));
}
