//! Guesses from names: which columns, URLs and arguments are secret, and which tables are not for the people whom
//! they name.

use perpro_db::Type;
use perpro_sql::catalog::{Column, Table};

use super::names::{singular, words};

/// These mark a secret wherever they are in a name, whatever its case and separators.
const SECRET_PARTS: &str = "password passwd passphrase passcode passkey secret token credential apikey privatekey \
    accesskey sessionkey sessionid encrypted socialsecurity securitystamp securityanswer cardnumber creditcard \
    accountnumber recoverycode backupcode confirmationcode verificationcode activationcode resetcode authcode pincode \
    magiclink taxid passport passwort kennwort wachtwoord motdepasse contraseña contrasena senha пароль 密码 密碼 \
    パスワード 비밀번호";
/// These are too short for that, and must be whole words.
const SECRET_WORDS: &str = "pass pwd pw pin salt hash digest nonce jwt otp totp mfa 2fa ssn cvv cvc iban cookie";
/// Any column of a table that signs people in may be the secret: `sessions.id`, `api_keys.value`.
const SIGN_IN_WORDS: &str = "session key oauth oauth2 webauthn factor verification confirmation invitation invite";
/// These tables are kept about people, and not for them.
const OVERSIGHT_WORDS: &str = "admin internal audit moderation abuse fraud risk ban block blocked blocklist";

/// These name a secret too, in a URL's query or on a command line.
const PARAMETER_WORDS: &str = "key auth authorization sig signature";
/// With one of these, an option is only about a secret: `--token-file`, `--max-tokens`.
const ABOUT_WORDS: &str = "file path dir folder max no";
/// From this length, letters mixed with digits in a URL are taken for a key.
const KEY_LENGTH: usize = 20;

/// Whether the name is that of a password, a token or the like.
pub fn looks_secret(name: &str) -> bool {
    let joined: String = name.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect();
    SECRET_PARTS.split(' ').any(|part| joined.contains(part)) || has_word(name, SECRET_WORDS)
}

/// Whether the draft hides this column. A primary key cannot be hidden.
pub fn is_masked(table: &Table, column: &Column) -> bool {
    // An integer such as `customer_key` is an id.
    let is_key = column.ty != Type::Integer && has_word(&column.name, "key");
    !table.primary_key.contains(&column.name) && (is_key || looks_secret(&column.name))
}

/// Whether the table stays closed even to a principal whom its rows name.
pub fn is_confidential(table: &Table) -> bool {
    looks_secret(&table.name) || [SIGN_IN_WORDS, OVERSIGHT_WORDS].iter().any(|listed| has_word(&table.name, listed))
}

/// Whether the URL has a password, or a parameter that is named like a secret.
pub fn holds_secret(url: &str) -> bool {
    let credentials = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    let mut parameters = url.split(['?', '&']).skip(1).filter_map(|pair| Some(pair.split_once('=')?.0));
    credentials.is_some_and(|(credentials, _)| credentials.contains(':')) || parameters.any(is_secret_parameter)
}

/// [`holds_secret`], or whether a web address has what looks like a key in its path or query.
pub fn address_holds_secret(url: &str) -> bool {
    let is_key =
        |part: &str| part.len() >= KEY_LENGTH && part.contains(char::is_numeric) && part.contains(char::is_alphabetic);
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"));
    holds_secret(url) || rest.is_some_and(|rest| rest.split(['/', '?', '&', '=']).skip(1).any(is_key))
}

/// If a command's argument ends in a secret, what comes before that: nothing, or names such as `--api-key=`.
pub fn before_secret<'a>(previous: &str, argument: &'a str) -> Option<&'a str> {
    let is_name = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    let takes_secret = |name: &str| is_name(name) && is_secret_parameter(name) && !has_word(name, ABOUT_WORDS);
    if previous.starts_with('-') && takes_secret(previous) && !argument.starts_with('-') {
        return Some("");
    }
    let (mut rest, mut is_secret) = (argument, false);
    while !is_secret
        && let Some((name, value)) = rest.split_once(['=', ':'])
        && is_name(name)
        && !value.starts_with("//")
    {
        (rest, is_secret) = (value.trim_start_matches(' '), takes_secret(name));
    }
    argument.strip_suffix(rest).filter(|_| !rest.is_empty() && (is_secret || address_holds_secret(rest)))
}

fn is_secret_parameter(name: &str) -> bool {
    looks_secret(name) || has_word(name, PARAMETER_WORDS)
}

fn has_word(name: &str, listed: &str) -> bool {
    let is_listed = |word: &str| listed.split(' ').any(|it| it == word);
    words(name).iter().any(|word| is_listed(&singular(word)) || is_listed(word.trim_end_matches(char::is_numeric)))
}
