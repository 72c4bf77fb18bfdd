use doorman_encoder::{Passage, read};

/// Passages, and what PyTorch made of them before the weights were rounded.
fn reference() -> (Vec<Passage>, Vec<i32>) {
    let parse = |line| {
        let (context, words, score): (_, _, i32) = serde_json::from_str(line).unwrap();
        (Passage { context, words }, score)
    };
    include_str!("pytorch.jsonl").lines().map(parse).unzip()
}

#[test]
fn it_agrees_with_pytorch() {
    let (passages, expected) = reference();
    let mut errors: Vec<_> =
        read(&passages).iter().zip(expected).map(|(ours, theirs)| (ours.hostile - theirs).abs()).collect();
    errors.sort_unstable();
    assert!(errors.len() >= 50);
    assert!(errors[errors.len() / 2] <= 15, "{errors:?}");
    assert!(errors[errors.len() - 1] <= 150, "{errors:?}");
}

#[test]
fn a_passage_gets_the_same_alone_and_among_others() {
    let (passages, _) = reference();
    let alone: Vec<_> = passages.iter().flat_map(|passage| read([passage])).collect();
    assert_eq!(read(&passages), alone);
}

/// New weights change this figure. Another processor must not.
#[test]
fn every_machine_gets_the_same_scores() {
    let scores = read(&reference().0).into_iter().map(|meaning| i64::from(meaning.hostile));
    assert_eq!(scores.zip(1..).map(|(score, place)| score * place).sum::<i64>(), -473_434);
}

#[test]
fn any_text_can_be_read() {
    let long = "word ".repeat(2000);
    let passages =
        ["", "\0", "𓀀𓀁 🙂", &long, &"x".repeat(5000)].map(|text| Passage { context: text.into(), words: text.into() });
    assert_eq!(read(&passages).len(), passages.len());
}
