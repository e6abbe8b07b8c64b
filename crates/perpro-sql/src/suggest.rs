//! The name that a misspelt one was meant to be.

/// The candidate nearest to `name`, if any is near.
pub fn did_you_mean(name: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let name = name.to_lowercase();
    let scored = candidates.into_iter().map(|known| (strsim::jaro(&name, &known.as_ref().to_lowercase()), known));
    let nearest = scored.filter(|(score, _)| *score > 0.75).max_by(|(one, _), (other, _)| one.total_cmp(other));
    nearest.map(|(_, known)| known.as_ref().to_owned())
}

/// The fix for a name that is none of those that are `known`.
pub(crate) fn respell(name: &str, known: impl IntoIterator<Item: AsRef<str>>) -> String {
    did_you_mean(name, known).map_or("check the spelling".into(), |near| format!("did you mean `{near}`?"))
}
