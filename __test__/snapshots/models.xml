<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-evals" tests="4" failures="1" errors="0" time="8.400">
  <testsuite name="evals.yaml" tests="4" failures="1" errors="0" time="8.400" skipped="0" timestamp="2027-01-02T09:30:00">
    <testcase classname="evals.yaml" name="order status (openai/scripted)" time="1.836">
      <properties>
        <property name="status" value="passed"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <system-out>3/3 trials passed
judge  Call 1 backs the answer.</system-out>
    </testcase>
    <testcase classname="evals.yaml" name="order status (ollama/scripted)" time="1.836">
      <properties>
        <property name="status" value="passed"/>
        <property name="model" value="ollama/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <system-out>3/3 trials passed
judge  Call 1 backs the answer.</system-out>
    </testcase>
    <testcase classname="evals.yaml" name="find by id (openai/scripted)" time="1.836">
      <properties>
        <property name="status" value="passed"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <system-out>3/3 trials passed
judge  Call 1 backs the answer.</system-out>
    </testcase>
    <testcase classname="evals.yaml" name="find by id (ollama/scripted)" time="1.836">
      <properties>
        <property name="status" value="failed"/>
        <property name="model" value="ollama/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <failure message="expected_tools · 1/3 trials passed · flaky">find by id failed: expected_tools · 1/3 trials passed · flaky
  expected_tools
    expected  get_order
    actual    search_orders
  prompt  Where is order 7?
  call 1  search_orders {&quot;customer&quot;:&quot;7&quot;}
          → []
  answer  I found no such order.</failure>
    </testcase>
    <system-out>…</system-out>
  </testsuite>
</testsuites>
