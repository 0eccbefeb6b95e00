// Draws whichever page the data is for.

import { comparisonPage } from "./comparison.js";
import { embedded, fill } from "./dom.js";
import { runPage } from "./run.js";

const compared = embedded("comparison");
const content = compared ? comparisonPage(compared) : runPage(embedded("run"), embedded("grid"));
fill(document.querySelector("main") ?? document.body, content);
