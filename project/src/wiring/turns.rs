//! The conversation that a `url` target is sent: its `system`, its `messages` and its `prompt`.

use trialrun_providers::chat::{Message, Role};

use crate::config::{MessagesConfig, TargetConfig};

/// What each of a target's templates stands for, in order.
pub(crate) struct Turns(Vec<Turn>);

#[derive(Clone, Copy)]
pub(super) enum Turn {
    Of(Role),
    /// The user's last message. A conversation here is a mistake, unless the template quotes it.
    Prompt {
        is_quoted: bool,
    },
    Conversation,
}

/// Each template of a model's conversation, with its key.
pub(super) fn templates(config: &TargetConfig) -> Vec<(&'static str, Turn, &str)> {
    let system = config.system.iter().map(|it| ("system", Turn::Of(Role::System), &*it.text));
    let mut templates = Vec::from_iter(system);
    match &config.messages {
        Some(MessagesConfig::Whole(text)) => templates.push(("messages", Turn::Conversation, text)),
        Some(MessagesConfig::Each(each)) => {
            templates
                .extend(each.iter().map(|it| ("messages", Turn::Of(it.role), &*it.content.text)));
        }
        None => {}
    }
    if let Some(prompt) = &config.prompt {
        templates.push((
            "prompt",
            Turn::Prompt { is_quoted: prompt.text.contains("tojson") },
            &prompt.text,
        ));
    }
    templates
}

impl Turns {
    /// `None` unless the target is a model.
    pub(super) fn of(config: &TargetConfig) -> Option<Self> {
        config.url.as_ref().map(|_| Self(templates(config).into_iter().map(|it| it.1).collect()))
    }

    /// The messages, given what each template gave.
    pub(super) fn messages(&self, texts: &[String]) -> Result<Vec<Message>, String> {
        let mut messages = Vec::new();
        for (turn, text) in self.0.iter().zip(texts) {
            match *turn {
                Turn::Of(role) => messages.push(Message { role, ..Message::user(text) }),
                Turn::Prompt { .. } => messages.push(Message::user(text)),
                Turn::Conversation => {
                    messages.extend(Message::list_from_json(text).map_err(|error| {
                        format!("`messages` must give a JSON list of {{ role, content }}: {error}")
                    })?)
                }
            }
        }
        if messages.is_empty() {
            Err("the conversation has no message".into())
        } else {
            Ok(messages)
        }
    }

    /// Refuses `texts` that give no conversation, or that would send one as the text of a message.
    pub(super) fn verify(&self, texts: &[String]) -> Result<(), String> {
        if let Some((Turn::Prompt { is_quoted: false }, text)) =
            self.0.iter().zip(texts).next_back()
            && Message::list_from_json(text).is_ok_and(|messages| !messages.is_empty())
        {
            return Err(
                "the prompt is a conversation; write `messages` in place of `prompt` to send it \
                        as one, or add `| tojson` to send it as text"
                    .into(),
            );
        }
        self.messages(texts).map(drop)
    }
}
