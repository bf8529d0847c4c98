// Builds the addon when another project installs this one from a git URL or a folder.
// npm also runs `prepare` on every install inside the checkout, where a release build would only be in the way.

import { realpathSync } from 'node:fs';

import { buildAddon, root } from './addon.mjs';

const installingInto = process.env.npm_config_local_prefix ?? process.env.INIT_CWD ?? root;
if (realpathSync(installingInto) !== realpathSync(root)) buildAddon('release');
