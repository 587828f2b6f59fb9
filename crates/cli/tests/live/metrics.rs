//! `--listen`.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use crate::*;

const CALLS: &str = r#"gputally_calls_total{name="serve",kind="kernel",device="0"}"#;

fn listening(flags: &[&str]) -> (Server, String) {
    let mut server = Server::start(&[flags, &["--listen", "0"]].concat());
    let said = server.messages.next().unwrap().unwrap();
    let address = said.split_once("http://").unwrap().1.trim_end_matches("/metrics").to_owned();
    (server, address)
}

fn request(address: &str, line: &str) -> Option<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address).ok()?, String::new());
    write!(stream, "{line} HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut answer).ok().map(|_| answer)
}

fn page_with_calls(address: &str, calls: u32) -> String {
    eventually(|| {
        request(address, "GET /metrics").filter(|it| it.contains(&format!("{CALLS} {calls}\n")))
    })
}

#[test]
fn a_scrape_has_the_programs_calls_whatever_other_clients_do() {
    let (mut server, address) = listening(&["--light"]);
    assert!(address.starts_with("127.0.0.1:"));
    let stuck: Vec<_> = (0..100).map(|_| TcpStream::connect(&address).unwrap()).collect();
    server.launch(300);
    page_with_calls(&address, 300);
    server.launch(20);
    let page = page_with_calls(&address, 320);
    assert!(page.contains("gputally_device_memory_bytes{device=\"0\"} 4\n"), "{page}");
    for (line, status) in [("GET /run.gputally", "404"), ("POST /metrics", "405"), ("\0", "400")] {
        assert!(request(&address, line).unwrap().starts_with(&format!("HTTP/1.1 {status}")));
    }
    server.end();
    drop(stuck);
}

#[test]
fn a_port_in_use_is_refused_before_the_program_starts() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert!(refusal(&["--listen", &port]).contains("choose another port"));
    assert!(refusal(&["--listen", "65536"]).contains("give a port"));
}

struct Prometheus(Child);

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs Prometheus: scripts/test --all"]
fn prometheus_scrapes_a_run_and_takes_the_dashboards_queries() {
    let (mut server, address) = listening(&[]);
    server.launch(123);
    let page = page_with_calls(&address, 123);
    let mut lint =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    lint.stdin
        .take()
        .unwrap()
        .write_all(page.split_once("\r\n\r\n").unwrap().1.as_bytes())
        .unwrap();
    assert!(lint.wait().unwrap().success());

    let folder = TempDir::new().unwrap();
    let job = serde_json::json!({"job_name": "gpu", "scrape_interval": "200ms", "static_configs": [{"targets": [address]}]});
    std::fs::write(
        folder.path().join("config"),
        serde_json::json!({"scrape_configs": [job]}).to_string(),
    )
    .unwrap();
    let own = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new("prometheus");
    command.args([
        "--config.file=config",
        "--storage.tsdb.path=data",
        "--web.listen-address",
        &own,
    ]);
    let _prometheus =
        Prometheus(command.current_dir(&folder).stderr(Stdio::null()).spawn().unwrap());
    let query = |expression: &str| {
        let mut command = Command::new("promtool");
        let output = command
            .args(["query", "instant", &format!("http://{own}"), expression])
            .output()
            .unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    };
    eventually(|| {
        query("sum(gputally_calls_total{name='serve'})").filter(|it| it.contains("=> 123 @"))
    });

    let dashboard = include_str!("../../../../docs/grafana.json").replace("$__rate_interval", "1m");
    let dashboard: Json = serde_json::from_str(&dashboard.replace("$instance", ".*")).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["targets"].as_array().unwrap());
    for expression in targets.map(|target| target["expr"].as_str().unwrap()) {
        // A CPU driver has no hardware counters.
        eventually(|| {
            query(expression).filter(|it| it.contains("=>") || expression.contains("sampled_"))
        });
    }
    server.end();
}
