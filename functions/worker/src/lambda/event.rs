//! Tells the three kinds of invocation apart.

use lambda_runtime::Error;
use penstock_aws::WakeUp;
use penstock_operator::Task;
use serde::Deserialize;
use serde_json::Value;

pub enum Event {
    Messages(Vec<Message>),
    Schedule,
    Task(Task),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub message_id: String,
    body: String,
}

impl Event {
    pub fn read(payload: Value) -> Result<Self, Error> {
        if let Some(records) = payload.get("Records") {
            Ok(Self::Messages(Vec::deserialize(records)?))
        } else if payload.get("task").is_some() {
            let task = Task::deserialize(payload);
            Ok(Self::Task(task.map_err(|error| format!("cannot read the task: {error}"))?))
        } else if payload["detail-type"] == "Scheduled Event" {
            Ok(Self::Schedule)
        } else {
            Err(r#"expected SQS messages, a scheduled event or a task such as {"task": "migrate"}"#
                .into())
        }
    }
}

impl Message {
    pub fn wake_up(&self) -> Option<WakeUp> {
        serde_json::from_str(&self.body).ok()
    }
}
