<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-evals" tests="10" failures="3" errors="0" time="8.400">
  <testsuite name="evals.yaml" tests="10" failures="3" errors="0" time="8.400" skipped="0" timestamp="2027-01-02T09:30:00">
    <testcase classname="evals.yaml" name="lookup 1" time="1.836">
      <properties>
        <property name="status" value="failed"/>
        <property name="model" value="openai/scripted"/>
      </properties>
      <failure message="expected_tools · 0/3 trials passed">lookup 1 failed: expected_tools · 0/3 trials passed
  expected_tools
    expected  get_order
    actual    search_orders
  prompt  Where is order 7?
  call 1  search_orders {&quot;customer&quot;:&quot;7&quot;}
          → []
  answer  I found no such order.</failure>
    </testcase>
    <testcase classname="evals.yaml" name="lookup 2" time="1.836">
      <properties>
        <property name="status" value="failed"/>
        <property name="model" value="openai/scripted"/>
      </properties>
      <failure message="expected_tools · 0/3 trials passed">lookup 2 failed: expected_tools · 0/3 trials passed
  expected_tools
    expected  get_order
    actual    search_orders
  prompt  Where is order 7?
  call 1  search_orders {&quot;customer&quot;:&quot;7&quot;}
          → []
  answer  I found no such order.</failure>
    </testcase>
    <testcase classname="evals.yaml" name="lookup 3" time="1.836">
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
    <testcase classname="evals.yaml" name="lookup 4" time="1.836">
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
    <testcase classname="evals.yaml" name="lookup 5" time="1.836">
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
    <testcase classname="evals.yaml" name="lookup 6" time="1.836">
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
    <testcase classname="evals.yaml" name="lookup 7" time="1.836">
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
    <testcase classname="evals.yaml" name="reworded" time="0.612">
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
    <testcase classname="evals.yaml" name="brand new" time="0.612">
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
    <testcase classname="evals.yaml" name="(the baseline)" time="0.000">
      <failure message="2 evals did clearly worse, with too few trials to clear that.">✗ regressed
  2 evals did clearly worse, with too few trials to clear that. Against the run of 2027-01-01 18:00 UTC. The results of 5 of its 7 calls were compared.
Δ get_order: description changed  Wording changed
  No client breaks on wording, but a model may choose differently.
  before  Looks up an order by its id.
  now     Gets a record.
↓ lookup 1  broke: 3/3 passed, lowest score 4.0 → 0/3 passed, and 1 more in the same way
  first difference: call 1 differs
  before  get_order {&quot;id&quot;:7}
  now     search_orders {&quot;customer&quot;:&quot;7&quot;}
  uses changed tools: get_order
  the others: lookup 2
did clearly worse  history         now  result
lookup 1           3/3, score 4.0  0/3  not cleared, so it counts
lookup 2           3/3, score 4.0  0/3  not cleared, so it counts
                before     now  evals  worse  better  paired test
pass rate         100%     71%      7      2       0    p = 0.250
lowest score      4.00    4.00      5      0       0
calls a trial     1.00    1.00      7      0       0
tokens a trial     850     850      7      0       0
time a trial    612 ms  612 ms      7      0       0
These figures leave out 1 added eval, 1 that could not be compared.
added: brand new
removed: retired
not compared (edited): reworded</failure>
    </testcase>
    <system-out>…</system-out>
  </testsuite>
</testsuites>
