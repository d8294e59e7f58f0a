//! The words of one command, packed in one string so that a million words cost no more than their text.

/// Ends each word. No real argument can hold it.
const END: char = '\0';

/// An owned list of words.
#[derive(Default, Clone, Debug)]
pub struct WordList(String);

impl WordList {
    pub fn push(&mut self, word: &str) {
        self.0.extend(word.split(END));
        self.0.push(END);
    }

    pub fn words(&self) -> Words<'_> {
        Words(&self.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<S: AsRef<str>> FromIterator<S> for WordList {
    fn from_iter<I: IntoIterator<Item = S>>(words: I) -> Self {
        let mut list = Self::default();
        words.into_iter().for_each(|word| list.push(word.as_ref()));
        list
    }
}

/// A cursor over words, cheap to clone.
#[derive(Default, Clone, Debug)]
pub struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    pub fn first(&self) -> Option<&'a str> {
        self.clone().next()
    }

    pub fn has(&self, test: impl FnMut(&'a str) -> bool) -> bool {
        self.clone().any(test)
    }

    /// The words with a space between each two.
    pub fn joined(&self) -> String {
        self.0.strip_suffix(END).unwrap_or_default().replace(END, " ")
    }

    /// Takes the words before the first that passes `test`, and moves past that one.
    pub fn until(&mut self, test: impl Fn(&str) -> bool) -> Words<'a> {
        let all = self.0;
        loop {
            let taken = Words(&all[..all.len() - self.0.len()]);
            if self.next().is_none_or(&test) {
                return taken;
            }
        }
    }

    /// Moves to the first operand. The options in `with_value` take the next word too.
    pub fn skip_options(&mut self, with_value: &str) {
        while let Some(option) = self.first().filter(|word| word.starts_with('-')) {
            self.next();
            if option == "--" {
                break;
            }
            if crate::text::listed(with_value, option) {
                self.next();
            }
        }
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let end = self.0.bytes().position(|byte| byte == END as u8)?;
        let word = &self.0[..end];
        self.0 = &self.0[end + 1..];
        Some(word)
    }
}
