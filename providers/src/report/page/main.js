// Draws whichever page the data is for.

import { followAddress } from "./address.js";
import { comparisonPage } from "./comparison.js";
import { embedded, fill } from "./dom.js";
import { runPage } from "./run.js";
import { variantsPage } from "./variants.js";

function drawPage() {
  const [compared, variants] = [embedded("comparison"), embedded("variants")];
  if (compared) return comparisonPage(compared);
  if (variants) return variantsPage(variants);
  return runPage(embedded("run"), embedded("grid"));
}

fill(document.querySelector("main") ?? document.body, drawPage());
followAddress();
