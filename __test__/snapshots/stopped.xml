<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-evals" tests="3" failures="0" errors="1" time="8.400">
  <testsuite name="evals.yaml" tests="3" failures="0" errors="1" time="8.400" skipped="1" timestamp="2027-01-02T09:30:00">
    <testcase classname="evals.yaml" name="order status" time="0.612">
      <properties>
        <property name="status" value="passed"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <system-out>judge  Call 1 backs the answer.</system-out>
    </testcase>
    <testcase classname="evals.yaml" name="refund" time="0.000">
      <properties>
        <property name="status" value="skipped"/>
        <property name="model" value="openai/scripted"/>
      </properties>
      <skipped message="the run stopped first"></skipped>
    </testcase>
    <testcase classname="evals.yaml" name="(the run)" time="0.000">
      <error message="provider error: OpenAI refused the key (401). Check OPENAI_API_KEY.">provider error: OpenAI refused the key (401). Check OPENAI_API_KEY.</error>
    </testcase>
    <system-out>…</system-out>
  </testsuite>
</testsuites>
