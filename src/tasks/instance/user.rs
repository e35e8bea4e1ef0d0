//! Who an Instance is started for, and how that shapes its start.

use machine::ChatId;
use machine::instance::{Input, Memory, Purpose, Start};
use machine::task::TaskId;

use crate::config::Config;
use crate::freebuff::Launch;
use crate::system::console::Console;

/// Who an Instance is started for.
pub(crate) enum User<'a> {
    Task {
        id: &'a TaskId,
        /// The chat that it goes on in.
        continues: Option<&'a ChatId>,
        is_isolated: bool,
    },
    Probe,
    Person(Console),
}

impl User<'_> {
    pub(super) fn start(&self, config: &Config, launch: &Launch) -> Start {
        let for_purpose = |purpose| Start {
            target: launch.target.clone(),
            is_in_copy: false,
            purpose,
            continues: None,
            policy: config.policy.clone(),
        };
        match *self {
            Self::Task {
                continues,
                is_isolated,
                ..
            } => Start {
                is_in_copy: is_isolated,
                continues: continues.cloned(),
                ..for_purpose(Purpose::Tasks)
            },
            Self::Probe => for_purpose(Purpose::Probe),
            Self::Person(_) => for_purpose(Purpose::Capture),
        }
    }

    pub(super) fn first_input(&self) -> Input {
        match *self {
            Self::Task { id, .. } => Input::Wanted(id.clone(), Memory::Blank),
            Self::Probe | Self::Person(_) => Input::Opened,
        }
    }

    pub(super) fn into_console(self) -> Option<Console> {
        match self {
            Self::Person(console) => Some(console),
            Self::Task { .. } | Self::Probe => None,
        }
    }
}
