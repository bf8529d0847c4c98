// A stockroom. Given a JSON file, it keeps its stock there; otherwise in memory.

import { readFileSync, writeFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const file: string | undefined = process.argv[2];
const seed = file ? JSON.parse(readFileSync(file, 'utf8')) : { 'blue mug': 12, 'red mug': 3, teapot: 0 };
const stock = new Map<string, number>(Object.entries(seed));
const reservations = new Map<string, { item: string; quantity: number }>();

const reply = (value: object) => ({ content: [{ type: 'text' as const, text: JSON.stringify(value) }] });
const refuse = (text: string) => ({ content: [{ type: 'text' as const, text }], isError: true });
const unknown = (name: string) => refuse(`There is no "${name}". The items are: ${[...stock.keys()].join(', ')}.`);

function setStock(name: string, count: number) {
  stock.set(name, count);
  if (file) writeFileSync(file, JSON.stringify(Object.fromEntries(stock)));
}

const server = new McpServer(
  { name: 'stockroom', version: '1.0.0' },
  { instructions: 'Item names are singular and in lower case, such as "blue mug".' },
);
const item = z.string().describe('The name of an item');

server.registerTool(
  'get_stock',
  { description: 'Tells how many of an item are left.', inputSchema: { item }, annotations: { readOnlyHint: true } },
  ({ item: name }) => (stock.has(name) ? reply({ item: name, left: stock.get(name) }) : unknown(name)),
);

server.registerTool(
  'reserve',
  {
    description: 'Sets stock aside for a customer, and gives the id of the reservation.',
    inputSchema: { item, quantity: z.number().int().positive().describe('How many to set aside') },
    annotations: { readOnlyHint: false, destructiveHint: false },
  },
  ({ item: name, quantity }) => {
    const left = stock.get(name);
    if (left === undefined) return unknown(name);
    if (quantity > left) return refuse(`Only ${left} left.`);
    const id = `R-${crypto.randomUUID().slice(0, 8)}`;
    reservations.set(id, { item: name, quantity });
    setStock(name, left - quantity);
    return reply({ id, item: name, quantity });
  },
);

server.registerTool(
  'cancel',
  {
    description: 'Cancels a reservation, which puts its items back on the shelf.',
    inputSchema: { id: z.string().describe('The id that `reserve` gave') },
    annotations: { readOnlyHint: false, destructiveHint: true },
  },
  ({ id }) => {
    const reservation = reservations.get(id);
    if (!reservation) return refuse(`There is no reservation ${id}.`);
    reservations.delete(id);
    setStock(reservation.item, (stock.get(reservation.item) ?? 0) + reservation.quantity);
    return reply({ cancelled: id });
  },
);

void server.connect(new StdioServerTransport());
