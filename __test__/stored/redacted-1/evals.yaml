evals:
  - { name: hidden then and now, prompt: 'call env {"name":"SHOP_TOKEN"}', expected_tools: [env] }
  - { name: hidden only now, prompt: 'call env {"name":"DATABASE_URL"}', expected_tools: [env] }
  - { name: hidden only then, prompt: 'call env {"name":"PARTITION_KEY"}', expected_tools: [env] }
