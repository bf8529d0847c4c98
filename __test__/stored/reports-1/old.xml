<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-evals" tests="1" failures="0" errors="0" time="0.175">
  <testsuite name="evals.yaml" tests="1" failures="0" errors="0" time="0.175" skipped="0" timestamp="2027-01-02T12:12:24">
    <testcase classname="evals.yaml" name="hidden then and now" time="0.008">
      <properties>
        <property name="status" value="passed"/>
        <property name="model" value="openai/gpt-6-luna"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="5"/>
        <property name="reasoning" value="5"/>
      </properties>
      <system-out>replayed
judge  A scripted verdict.</system-out>
    </testcase>
    <system-out>Tools
  tool  calls  errors  median  mean size
  env       1       0  7.8 ms       16 B

  not reached by the evals that ran: add, echo, remember, recall, pid, fail, crash, hang

✓ 1 passed
  Scores  accuracy 5, completeness 5, relevance 5, clarity 5, reasoning 5
  Replay  1 replayed from recordings
  Part    chosen by --filter
  Server  shop 1.0.0 (9 tools)
  Model   openai/gpt-6-luna
  Tokens  360 (300 in, 60 out; 120 were the judge's)
  Cost    $0
  Time    175 ms
</system-out>
  </testsuite>
</testsuites>
