//! Tables in a job, and the replay of their rows.

use super::*;

#[test]
fn a_job_gives_each_output_its_table() {
    let job = "state = 'state'\n[[output]]\ntable = 'claims'\nsql = { url = 'sqlite:b.db', table = 'claims' }\n\
        [[output]]\ntable = 'services'\njq = 'select(.paid > 100) | {claim_id, paid} # large'\nfile = 'large.csv'";
    let scratch = examples().with("job.toml", job);
    scratch.run("run job.toml remittance.835").ends(0, &[]);
    assert_eq!(scratch.text("large.csv"), "claim_id,paid\nV-1001,130.00\n");
    let keys = query(&scratch, "b.db", "SELECT claim_key FROM claims");
    assert_eq!(keys, rows(&scratch, "remittance.835 --table claims", "claim_key"));
}

const THREE_CLAIMS: &str = "BPR*I*1*C TRN*1*T LX*1 CLP*A*1*10*10 SVC*HC:1*10*10 CLP*B*1*20*20 SVC*HC:2*20*20 CLP*C*1*30*30";

fn output(table: &str, jq: &str) -> String {
    format!(
        "[[output]]\ntable = '{table}'\njq = '{jq}'\nsql = {{ url = 'sqlite:b.db', table = '{table}' }}\n"
    )
}

#[test]
fn a_replay_finds_its_row_after_tables_were_added() {
    let failing = output("claims", "if .claim_id == \"B\" then error(\"no\") end");
    let scratch =
        Scratch::new().with("in", x12("835", "005010", &[THREE_CLAIMS])).with("job.toml", failing);
    scratch.run("run job.toml in").ends(1, &[]);
    scratch.run("replay job.toml --reject 1 --with in").ends(1, &["other keys"]);
    scratch.put("job.toml", output("claims", ".") + &output("services", "."));
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(query(&scratch, "b.db", "SELECT claim_id FROM claims"), ["A", "C", "B"]);
}

#[test]
fn a_job_takes_a_mended_message_whole_so_that_its_keys_join() {
    let scratch = Scratch::new()
        .with("in", x12("835", "005010", &[&THREE_CLAIMS.replace("B*1*20", "B*1*2O")]))
        .with("mended", x12("835", "005010", &[THREE_CLAIMS]))
        .with("job.toml", output("claims", ".") + &output("services", "."));
    scratch.run("run job.toml in").ends(1, &["table.value"]);
    scratch.run("replay job.toml --reject 1 --with mended").ends(0, &[]);
    let joined = "SELECT claims.claim_id FROM claims JOIN services USING (claim_key)";
    assert_eq!(query(&scratch, "b.db", joined), ["A", "B"]);
}

#[test]
fn a_mended_message_must_keep_its_loops() {
    let job = "input.schema = 'bundled'\nrecords.each = 'CLP'\nmap.jq = 'seg(\"CLP\").CLP03 | dec'\n\
        [[output]]\nfile = 'out.jsonl'\nif_exists = 'append'";
    let scratch = Scratch::new()
        .with("in", x12("835", "005010", &[&THREE_CLAIMS.replace("B*1*20", "B*1*2O")]))
        .with(
            "shorter",
            x12("835", "005010", &[&THREE_CLAIMS.replace("CLP*A*1*10*10 SVC*HC:1*10*10 ", "")]),
        )
        .with("mended", x12("835", "005010", &[THREE_CLAIMS]))
        .with("job.toml", job);
    scratch.run("run job.toml in").ends(1, &[]);
    scratch
        .run("replay job.toml --reject 1 --with shorter")
        .ends(1, &["has 2 loops, and the rejected message had 3"]);
    scratch.run("replay job.toml --reject 1 --with mended").ends(0, &[]);
    assert_eq!(scratch.text("out.jsonl"), "10\n30\n20\n");
}
