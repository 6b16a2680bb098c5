//! The worker as a Lambda function, invoked by SQS, by the schedule or by an operator.

mod lambda;

use std::process::ExitCode;

use lambda::{Function, Settings};
use lambda_runtime::{Error, service_fn};

// An instance serves one invocation at a time, and more threads would only cost memory.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    penstock_aws::exit_code(run().await)
}

async fn run() -> Result<(), Error> {
    let settings = penstock_aws::configure(|settings: &Settings| &settings.function)?;
    let function = Function::new(settings)?;
    lambda_runtime::run(service_fn(|event| function.invoke(event))).await
}
