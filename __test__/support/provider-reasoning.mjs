// The reasoning settings that the scripted provider's models refuse.

/** GPT-4 does not reason, and GPT-6 has no `minimal`. */
export const effortProblems = (model, effort, param) =>
  effort && [
    model.startsWith('gpt-4') && `Unsupported parameter: '${param}' is not supported with this model.`,
    model.startsWith('gpt-6') && effort === 'minimal' && `Unsupported value: '${param}' does not support 'minimal'.`,
  ];

/** Claude takes a budget up to 4.5, and adaptive thinking with an effort after that. Opus 5.5 always thinks. */
export function claudeReasoningProblems({ model, thinking = {}, output_config: { effort } = {}, max_tokens: limit }) {
  const isOld = ['claude-3-7', '-4-2025', '-4-1', '-4-5'].some((part) => model.includes(part));
  return [
    isOld && (thinking.type === 'adaptive' || effort) && 'adaptive thinking is not supported on this model',
    !isOld && thinking.type === 'enabled' && '"thinking.type.enabled" is not supported for this model.',
    model.includes('opus-5-5') && thinking.type === 'disabled' && '"thinking.type.disabled" is not supported.',
    thinking.budget_tokens < 1024 && 'thinking.budget_tokens: Input should be at least 1024',
    thinking.budget_tokens >= limit && '`max_tokens` must be greater than `thinking.budget_tokens`.',
    effort === 'minimal' && "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'",
  ];
}
