//! Evals that are JavaScript: `run` functions, and the calls of `grade`, `runEvals`, `evaluate` and `runAllEvals`.

mod call_context;
mod call_log;
mod combine;
mod function;
mod grade;
mod nested;
mod returned;

pub use call_context::CallContext;
pub use function::run_function;
