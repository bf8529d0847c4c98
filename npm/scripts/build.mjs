// `npm run build`, and the first step of `npm pack`: the release build.

import { buildAddon } from './addon.mjs';

buildAddon('release');
