//! A spinner on stderr for work that takes a while. It draws only on a terminal.

use std::time::Duration;

use doorman_safety::text::printable;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Work that ends sooner shows nothing.
const QUIET_FOR: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// Shows a library's steps.
pub struct Spinner;

impl doorman_advisor::Observer for Spinner {
    async fn during<T>(&self, step: &str, work: impl Future<Output = T>) -> T {
        show(step, work).await
    }

    fn say(&self, news: &str) {
        eprintln!("{}", printable(news));
    }
}

pub async fn show<T>(message: &str, work: impl Future<Output = T>) -> T {
    show_changing(|| message.into(), work).await
}

pub async fn show_changing<T>(message: impl Fn() -> String, work: impl Future<Output = T>) -> T {
    let spin = async {
        tokio::time::sleep(QUIET_FOR).await;
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        let spinner = ProgressBar::new_spinner().with_style(style);
        let spinner = spinner.with_elapsed(QUIET_FOR).with_finish(ProgressFinish::AndClear);
        loop {
            spinner.set_message(printable(&message()).into_owned());
            spinner.tick();
            tokio::time::sleep(TICK).await;
        }
    };
    tokio::select! {
        output = work => output,
        never = spin => never,
    }
}
