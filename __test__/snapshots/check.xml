<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-evals" tests="5" failures="3" errors="0" time="0.420">
  <testsuite name="server.ts" tests="5" failures="3" errors="0" time="0.420" skipped="0" timestamp="2027-01-02T09:30:00">
    <testcase classname="server.ts" name="stdout-noise: stdout" time="0.000">
      <failure message="The server wrote &quot;ready&quot; to stdout, which is not JSON-RPC.">The server wrote &quot;ready&quot; to stdout, which is not JSON-RPC.
rejected by  strict clients
fix          Log to stderr.</failure>
    </testcase>
    <testcase classname="server.ts" name="tool-name: orders.get" time="0.000">
      <failure message="The name orders.get holds a dot.">The name orders.get holds a dot.
rejected by  OpenAI, Anthropic
fix          Use letters, digits, _ and - only.</failure>
    </testcase>
    <testcase classname="server.ts" name="tool-name: orders.list" time="0.000">
      <failure message="The name orders.list holds a dot.">The name orders.list holds a dot.
rejected by  OpenAI, Anthropic
fix          Use letters, digits, _ and - only.</failure>
    </testcase>
    <testcase classname="server.ts" name="no-annotations: refund" time="0.000">
      <system-out>Without annotations, hosts take a tool for destructive.
fix  Set readOnlyHint or destructiveHint.</system-out>
    </testcase>
    <testcase classname="server.ts" name="no-annotations: delete_order" time="0.000">
      <system-out>Without annotations, hosts take a tool for destructive.
fix  Set readOnlyHint or destructiveHint.</system-out>
    </testcase>
    <system-out>…</system-out>
  </testsuite>
</testsuites>
