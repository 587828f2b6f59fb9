//! Secrets leave a command, and what only looks like one stays.

use gputally_profile::mask_secrets;
use proptest::prelude::*;

use crate::dice::Dice;

/// Arguments are separated by `¦`.
fn masked(command: &str) -> String {
    mask_secrets(&Vec::from_iter(command.split('¦').map(String::from))).join("¦")
}

#[test]
fn a_secret_is_masked_in_each_usual_spelling_and_the_rest_is_kept() {
    let commands = [
        "train¦--token=§¦--api-key¦§¦--epochs¦3",
        "train¦--hf_token¦§¦--apiKey=§¦-password¦§¦--client-secret¦§¦--db-pass¦§",
        "env¦WANDB_API_KEY=§¦PGPASSWORD=§¦AWS_SECRET_ACCESS_KEY=§¦COMET_KEY=§¦API_KEY_2=§¦python",
        "train¦+logger.api_key=§¦-Ddb.password=§¦--env=HF_TOKEN=§",
        "load¦postgres://me:§@db:5432/x¦redis://:§@cache¦--db=mysql://a@b.org:§@db¦me:§@tcp(db)/x",
        "get¦https://host/file?id=1&access_token=§&sig=§&page=2",
        "get¦-H¦Authorization: Bearer §¦--header=X-Api-Key:§¦-H¦Cookie: §¦-u¦me:§",
        "sh¦-c¦HF_TOKEN=§ python a.py --password '§' --n 2; export A_SECRET=\"§\" && ls",
        "bash¦-lc¦curl -H 'Authorization: Basic §' https://me:§@host/ --token \\\n  § -v",
        r#"serve¦--config¦{"api_key": "§", "model": "m", "password":"§"}"#,
        r#"sh¦-c¦serve --config "{\"token\": \"§\"}""#,
        "python¦-c¦login(token='§'); api_key = \"§\"",
        "odbc¦Server=db;Uid=me;Pwd=§;Port=1",
        "sshpass¦-p¦§¦ssh¦-p¦22¦host",
        "sh¦-c¦mysql -p§ db",
        "notify¦https://hooks.slack.com/services/§",
    ];
    for command in commands {
        assert_eq!(masked(&command.replace('§', "Made-Up7")), command.replace('§', "***"));
    }
}

#[test]
fn all_of_an_odd_password_goes() {
    assert_eq!(masked("a¦--password¦two words; é¦b"), "a¦--password¦***¦b");
    assert_eq!(masked("env¦PASSWORD=$a b&c¦b"), "env¦PASSWORD=***¦b");
    assert_eq!(masked("a¦--password¦123¦--secret¦-dashed"), "a¦--password¦***¦--secret¦***");
    assert_eq!(
        masked("a¦amqp://me:p@s@host/a@b¦s3://id:a/b+c@bucket"),
        "a¦amqp://me:***@host/a@b¦s3://id:***@bucket"
    );
    assert_eq!(
        masked(r#"sh¦-c¦a --password "x \" y" --token b\ c d"#),
        r#"sh¦-c¦a --password "***" --token *** d"#
    );
}

#[test]
fn a_token_is_known_by_its_shape_wherever_it_stands() {
    let generated = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6";
    for start in ["hf_", "ghp_", "sk-proj-", "glpat-", "xoxb-12-", "AKIA", "eyJh.eyJ"] {
        let token = format!("{start}{generated}");
        assert_eq!(masked(&format!("a¦{token}¦--x={token},1")), "a¦***¦--x=***,1");
    }
    assert_eq!(
        masked(&format!("a¦--key¦{generated}¦https://{generated}@host/r")),
        "a¦--key¦***¦https://***@host/r"
    );
    assert_eq!(masked("a¦--pem=-----BEGIN RSA PRIVATE KEY-----\nabc\n¦b"), "a¦--pem=***¦b");
}

#[test]
fn what_only_looks_like_a_secret_is_kept() {
    let commands = [
        "a¦--max-tokens¦100¦--tokenizer¦bert¦--max_new_tokens=64¦--num-tokens=4096¦--tokens¦8192",
        "a¦--eos-token¦</s>¦--pad_token=[PAD]¦--token-budget¦4096¦--experts-per-token¦1024",
        "a¦--key¦loss¦--sort-key=time¦--key-size¦64¦--keyframes¦9¦--monkey¦x¦--author¦me",
        "a¦--password-file¦pw¦--token-path=t¦--ssh-key¦~/.ssh/id¦--credentials¦account.json",
        "a¦--use-auth-token¦train.py¦--no-password¦db¦--token¦--verbose¦--auth=none",
        "a¦-pass¦2¦--passes¦3¦--render-pass¦shadow¦--bypass¦cache",
        "env¦PWD=/home/me¦TOKENIZERS_PARALLELISM=false¦MAX_TOKENS=5000¦CACHE_KEY=v1¦a",
        "a¦http://host:8080/a@b¦ssh://git@host:22/r¦git@host:r.git¦image:1.2@sha256:ab¦[::1]:80",
        "a¦hf_llama_checkpoint_converter_for_tests.py¦sk-learn-comparison-results.csv",
        "docker¦run¦-u¦1000:1000¦-p¦80:80¦secret:latest¦python¦-u¦a.py",
        "a¦--revision¦0123456789abcdef0123456789abcdef01234567¦--prompt¦the secret of a key",
        "sh¦-c¦TOKEN= a --token $HF_TOKEN --password=\"${PW}\"",
        "t-0123456789abcdef¦meta-llama/Meta-Llama-3.1-70B-Instruct¦Qwen2.5-Coder-32B-Instruct-GPTQ-Int4",
        "a¦--run-id¦3f2b8c1e-9a47-4d06-b5e3-7c1d2a9f0e64¦--ckpt=9f86d081884c7d659a2feaa0c55ad015",
        "a¦/data/3f2b8c1e-9a47-4d06-b5e3-7c1d2a9f0e64/x.bin¦hub/snapshots/9f86d081884c7d659a2feaa0c55ad015/x",
        "a¦LlamaForCausalLM¦DistributedDataParallel¦--gradientAccumulationSteps¦MobileNetV3Large",
        "a¦sm90_xmma_gemm_f16f16_f16f32_f32_tn_n¦H100-SXM5-80GB-fp16-bs32-tp8¦128x128x64x32x16",
        "a¦runs/20240101T120000Z/ckpt¦1700000000123456789¦internationalization¦CUDA_VISIBLE_DEVICES=0",
        "a¦GPU-8f2b1c9e-77aa-4d01-9b3c-5e6f7a8b9c0d¦img@sha256:9f86d081884c7d659a2feaa0¦out-%04d.Png",
    ];
    for command in commands {
        assert_eq!(masked(command), command);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_command_keeps_its_number_of_arguments(
        pieces in prop::collection::vec(prop::sample::select(
            &["--token", "=", ":", " ", "¦", "'", "\"", "\\", "é", "@", "://", "-c", "a", "mysql", "-p", "\0"][..]
        ), 0..24)
    ) {
        let command = pieces.concat();
        prop_assert_eq!(masked(&command).split('¦').count(), command.split('¦').count());
    }
}

#[test]
fn a_secret_is_masked_where_its_name_is_a_switch_or_stands_further_off() {
    for command in [
        "train --use_auth_token SECRET --epochs 3",
        "vllm serve --api-key SECRET SECRET --port 8000",
        "vllm serve --api-key SECRET Meta-Llama-3-70B-Instruct",
        "python -c os.environ['HF_TOKEN']='SECRET'",
        "python -c huggingface_hub.login('SECRET')",
        "wandb login SECRET",
        "docker login -u me -p SECRET",
        "tool.exe /password:SECRET",
        "vault --secret-id SECRET --passcode SECRET",
        "git clone https://x-access-token:SECRET@example.com/a",
        "bench --pass forward --use_auth_token --no-token gpt2 login node1",
    ] {
        let words =
            |secret| Vec::from_iter(command.split(' ').map(|it| it.replace("SECRET", secret)));
        assert_eq!(gputally_profile::mask_secrets(&words("Zq8xT1mN4bV7cX2a9")), words("***"));
    }
}

#[test]
fn a_random_key_is_masked_though_nothing_announces_it() {
    let letters = "abcdefghijklmnopqrstuvwxyz";
    let base_62 = format!("0123456789{letters}{}", letters.to_uppercase());
    let (base_64, base_36) = (format!("{base_62}+/"), &base_62[..36]);
    let kinds =
        [(&base_62[..16], 32), (base_36, 24), (&base_62, 20), (&base_64, 40), (letters, 32)];
    let dice = &mut Dice::new(1);
    for (alphabet, length) in kinds {
        let leaks = (0..1000).filter(|_| {
            let mut letter =
                || alphabet.as_bytes()[(dice.uniform() * alphabet.len() as f64) as usize];
            let key = String::from_iter((0..length).map(|_| char::from(letter())));
            let shown = masked(&format!("a¦-k¦{key}¦b"));
            shown.len() > "a¦-k¦***¦b".len() + length / 2
        });
        let leaks = leaks.count();
        assert!(leaks <= 10, "{leaks} of 1,000 keys of {length} of {alphabet}");
    }
    for secret in ["3f2b8c1e-9a47-4d06-b5e3-7c1d2a9f0e64", "Tr0ub4dor&3", "xK9mQ2vLp7Rw"] {
        assert_eq!(masked(&format!("a¦{secret}¦--x={secret}")), "a¦***¦--x=***");
    }
    assert_eq!(
        masked("a¦https://host/hook/Zq8xT1mN4bV7cX2a9/send"),
        "a¦https://host/hook/***/send"
    );
}

#[test]
fn a_secret_from_the_environment_is_masked_whatever_it_looks_like() {
    let variables = [("DB_PASSWORD", "swordfish"), ("PWD", "/home/Me"), ("MODEL", "bert")];
    let variables = variables.map(|(name, value)| (name.into(), value.into()));
    let command = ["a", "-xswordfish", "/home/Me", "bert"].map(String::from);
    let masked = gputally_profile::mask_secrets_of(&command, &variables);
    assert_eq!(masked, ["a", "-x***", "/home/Me", "bert"]);
}
