<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-evals" tests="8" failures="4" errors="1" time="8.400">
  <testsuite name="evals.yaml" tests="8" failures="4" errors="1" time="8.400" skipped="0" timestamp="2027-01-02T09:30:00">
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
      <system-out>replayed
judge  Call 1 backs the answer.</system-out>
    </testcase>
    <testcase classname="evals.yaml" name="refund" time="0.924">
      <properties>
        <property name="status" value="failed"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="1"/>
        <property name="completeness" value="2"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="3"/>
        <property name="reasoning" value="1"/>
      </properties>
      <failure message="output.contains">refund failed: output.contains
  output.contains
    expected  12.50
    actual    Order 7 has been refunded.
  prompt  Refund order 7.
  call 1  get_order {&quot;id&quot;:7}
          → {&quot;id&quot;:7,&quot;total&quot;:12.5,&quot;state&quot;:&quot;shipped&quot;}
  call 2  refund {&quot;id&quot;:7,&quot;amount&quot;:&quot;12.50&quot;}
          → error: amount must be a number
  answer  Order 7 has been refunded.
  scores  accuracy 1, completeness 2, relevance 5, clarity 3, reasoning 1
  judge   Call 2 failed, and the answer says that it worked. The agent never tried again with a number.</failure>
    </testcase>
    <testcase classname="evals.yaml" name="find by id" time="2.748">
      <properties>
        <property name="status" value="failed"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <failure message="expected_tools · 3/4 trials passed · 1 errored · flaky">find by id failed: expected_tools · 3/4 trials passed · 1 errored · flaky
  expected_tools
    expected  get_order
    actual    search_orders
  prompt  Where is order 7?
  call 1  search_orders {&quot;customer&quot;:&quot;7&quot;}
          → []
  answer  I found no such order.
  also went wrong: trial 5 (provider error)</failure>
    </testcase>
    <testcase classname="evals.yaml" name="missing order" time="0.612">
      <properties>
        <property name="status" value="failed"/>
        <property name="model" value="openai/scripted"/>
      </properties>
      <failure message="server error: The server exited with code 1 during refund. Its last lines:">missing order failed: server error
  server error
    The server exited with code 1 during refund. Its last lines:
    TypeError: order is undefined
        at refund (server.ts:41:9)
  prompt  Refund order 0.
  call 1  refund {&quot;id&quot;:0}
          → error: The server exited.</failure>
    </testcase>
    <testcase classname="evals.yaml" name="cancelled order" time="0.612">
      <properties>
        <property name="status" value="failed"/>
        <property name="model" value="openai/scripted"/>
      </properties>
      <failure message="server error: The server exited with code 1 during refund. Its last lines:">cancelled order failed: server error
  server error
    The server exited with code 1 during refund. Its last lines:
    TypeError: order is undefined
        at refund (server.ts:41:9)
  prompt  Refund order 0.
  call 1  refund {&quot;id&quot;:0}
          → error: The server exited.</failure>
    </testcase>
    <testcase classname="evals.yaml" name="summary" time="0.612">
      <properties>
        <property name="status" value="scored"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="4"/>
        <property name="completeness" value="3"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="4"/>
      </properties>
      <system-out>judge  Only the first page of orders was read.
note   max_steps (10) cut the agent short.</system-out>
    </testcase>
    <testcase classname="evals.yaml" name="old recording" time="0.612">
      <properties>
        <property name="status" value="passed"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <system-out>stale
judge  Call 1 backs the answer.
note   Stale: replayed although the server's tools or instructions have changed, so this says nothing about the model. Run with --cache to record again, or accept it with --allow-stale.</system-out>
    </testcase>
    <testcase classname="evals.yaml" name="busiest day" time="0.300">
      <properties>
        <property name="status" value="errored"/>
        <property name="model" value="openai/scripted"/>
      </properties>
      <error message="provider error: OpenAI answered 503 on each of 6 attempts. Try again later.">busiest day errored: provider error
  provider error
    OpenAI answered 503 on each of 6 attempts. Try again later.
  prompt  Where is order 7?</error>
    </testcase>
    <system-out>…</system-out>
  </testsuite>
</testsuites>
