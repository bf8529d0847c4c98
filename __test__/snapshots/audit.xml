<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-evals" tests="3" failures="1" errors="0" time="8.400">
  <testsuite name="evals.yaml" tests="3" failures="1" errors="0" time="8.400" skipped="0" timestamp="2027-01-02T09:30:00">
    <testcase classname="evals.yaml" name="sound" time="0.612">
      <properties>
        <property name="status" value="passed"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <system-out>judge                     Call 1 backs the answer.
no tools                  check
results emptied           both
results turned to errors  judge
values changed            missed</system-out>
    </testcase>
    <testcase classname="evals.yaml" name="hollow" time="0.612">
      <properties>
        <property name="status" value="passed"/>
        <property name="model" value="openai/scripted"/>
        <property name="accuracy" value="5"/>
        <property name="completeness" value="5"/>
        <property name="relevance" value="5"/>
        <property name="clarity" value="4"/>
        <property name="reasoning" value="5"/>
      </properties>
      <failure message="noticed no planted fault">noticed no planted fault
judge                     Call 1 backs the answer.
no tools                  missed
results emptied           missed
results turned to errors  missed
values changed            n/a</failure>
    </testcase>
    <testcase classname="evals.yaml" name="direct" time="0.612">
      <properties>
        <property name="status" value="passed"/>
      </properties>
    </testcase>
    <system-out>…</system-out>
  </testsuite>
</testsuites>
