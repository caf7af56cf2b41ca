"use strict";
// Only the rows near the screen exist, so a long run costs no more to show than a short one.
// Text from the run enters the page only as text nodes.

const $ = selector => document.querySelector(selector);
const {nodes, methods, events} = JSON.parse($("#data").textContent);
const main = $("main");

const rowHeight = 22; // of a row with one line, and assumed for the rows that are not drawn
const arrowHeight = 11; // from the top of a row
const longestArrow = 40; // in rows; a slower message is drawn as its two ends
const charWidth = 7.3;

const isMessage = e => e.kind == "send" || e.kind == "receive";
const isFault = e => e.kind == "fault" || e.kind == "down" || e.kind == "up";
const clock = e => (e.micros / 1e6).toFixed(6) + "s";
const clamp = (n, low, high) => Math.max(low, Math.min(n, high));

function element(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);
	made.append(...children);
	return made;
}

// firstWhere returns the first index at which a condition that stays true holds, or else the length.
function firstWhere(list, holds) {
	let low = 0;
	for (let high = list.length; low < high;) {
		const middle = (low + high) >> 1;
		if (holds(list[middle])) high = middle; else low = middle + 1;
	}
	return low;
}

// The run

const outages = [], latestOutage = new Map();
events.forEach((e, index) => {
	e.index = index;
	if (e.sent !== undefined) {
		const send = events[e.sent];
		[e.otherEnd, send.otherEnd, e.text] = [send, e, send.text];
	}
	let outage = latestOutage.get(e.node);
	if (e.kind == "down" ? outage?.until != Infinity : e.kind == "up" && !outage) {
		outage = {node: e.node, since: e.kind == "down" ? index : 0, until: Infinity};
		outages.push(outage);
		latestOutage.set(e.node, outage);
	}
	if (e.kind == "up" && outage.until == Infinity) outage.until = index;
});

// Filters

// checklist fills a menu, and returns a function that says which names are ticked.
function checklist(menu, names) {
	const boxes = names.map(() => element("input", {type: "checkbox", checked: true}));
	const changed = () => {
		menu.classList.toggle("filtering", boxes.some(box => !box.checked));
		refresh();
	};
	const setAll = (label, checked) => element("button", {onclick() {
		for (const box of boxes) box.checked = checked;
		changed();
	}}, label);
	menu.lastChild.append(setAll("All", true), setAll("None", false), ...names.map((name, i) => element("label", {}, boxes[i], name)));
	menu.onchange = changed;
	document.addEventListener("click", click => menu.open &&= menu.contains(click.target));
	return () => boxes.map(box => box.checked);
}

const tickedNodes = checklist($("#nodes"), nodes), tickedMethods = checklist($("#methods"), methods);

let rows = []; // the events that pass the filters
const rowAt = index => firstWhere(rows, e => e.index >= index);

function filter() {
	const node = tickedNodes(), method = tickedMethods(), sought = $("#search").value.toLowerCase();
	const passed = events.filter(e => e.marked || e.kind == "failure" || isFault(e) ||
		(node[e.node] || node[e.peer]) && method[e.method] && (!sought || e.text.toLowerCase().includes(sought)));
	// A message that arrives before anything else happens is one row, with a level arrow.
	rows = passed.filter((e, i) => !(e.kind == "receive" && e.otherEnd && e.otherEnd == passed[i - 1]));
	rows.forEach((e, row) => {
		e.row = row;
		if (e.kind == "send" && e.otherEnd) e.otherEnd.row = row;
	});
	const all = events.length.toLocaleString("en");
	$("#count").value = (passed.length < events.length ? passed.length.toLocaleString("en") + " of " : "") + all + " events";
}

// Lanes

let lanes; // their width, how many there are, each node's x, and which nodes have one of their own

function layOutLanes() {
	const own = tickedNodes(), names = nodes.filter((_, i) => own[i]), others = names.length;
	if (others < nodes.length) names.push("(others)");
	const longest = Math.max(...names.map(name => name.length));
	const narrowest = 15 * Math.ceil(longest / 20), beside = main.clientWidth * 0.55 - 15 * charWidth;
	const stacked = main.clientWidth < 700 || narrowest * names.length > beside;
	const fitting = stacked ? main.clientWidth / names.length : Math.min(beside / names.length, Math.max(110, (longest + 2) * charWidth));
	const width = Math.max(narrowest, Math.floor(fitting));
	let placed = 0;
	lanes = {width, own, count: names.length, x: own.map(has => ((has ? placed++ : others) + 0.5) * width)};

	main.classList.toggle("stacked", stacked);
	main.style.setProperty("--lane", width + "px");
	main.style.setProperty("--lanes", width * names.length + "px");
	$("#headings").classList.toggle("upright", (longest + 1) * charWidth > width);
	$("#headings").replaceChildren(...names.map(name => element("div", {}, element("span", {}, name))));
}

// Rows

let visited; // the event that the reader last jumped to

function rowElement(e) {
	const arrow = {send: " → ", receive: " ← "}[e.kind];
	const text = element("p", {}, element("b", {}, nodes[e.node] + (arrow ? arrow + nodes[e.peer] : "")), "  ");
	if (e.fate) text.append(element("em", {className: e.fate}, e.fate == "lost" ? "lost" : "still in flight"), " ");
	text.append(e.kind == "failure" ? "FAIL: " + e.text : e.text);
	if (e.otherEnd && isSlow(e)) {
		text.append(" ", element("button", {onclick: () => visit(e.otherEnd)}, (e.kind == "send" ? "arrives at " : "sent at ") + clock(e.otherEnd)));
	} else if (e.otherEnd?.row == e.row) {
		text.append(" ", element("span", {className: "receive"}, `+${(e.otherEnd.micros - e.micros) / 1000}\u00a0ms`));
	}
	const row = element("div", {className: "row " + e.kind}, element("time", {title: "step " + e.step}, clock(e)), text);
	row.classList.toggle("marked", !!e.marked);
	row.classList.toggle("visited", e == visited);
	return row;
}

const isSlow = e => !e.otherEnd || Math.abs(e.otherEnd.row - e.row) > longestArrow;

// Arrows

function path(className, outline) {
	const made = document.createElementNS($("svg").namespaceURI, "path");
	made.setAttribute("class", className);
	made.setAttribute("d", outline);
	return made;
}

const dot = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

function arrow(x1, y1, x2, y2) {
	const angle = Math.atan2(y2 - y1, x2 - x1), barb = turn => `L${x2 - 7 * Math.cos(angle + turn)} ${y2 - 7 * Math.sin(angle + turn)}`;
	return path("arrived solid", `M${x1} ${y1}L${x2} ${y2}M${x2} ${y2}${barb(0.4)}${barb(-0.4)}z`);
}

function shapes(e) {
	const x = lanes.x[e.node], y = yOf(e.row);
	if (!isMessage(e)) return [path(e.kind + " solid", dot(x, y, e.kind == "note" ? 2 : 4))];
	// A message to the same lane goes out to the side and back.
	const side = x + Math.min(lanes.width / 2, 24), peer = lanes.x[e.peer];
	const short = peer == x ? side : peer - Math.sign(peer - x) * lanes.width * 0.45;
	if (e.fate == "lost") return [path("lost", `M${x} ${y}H${short}m-4 -4l8 8m0 -8l-8 8`)];
	if (e.fate == "flying") return [path("flying dashed", `M${x} ${y}H${short}`), path("flying", dot(short, y, 3))];
	if (isSlow(e)) return [e.kind == "send" ? arrow(x, y, short, y + 6) : arrow(short, y - 6, x, y)];
	if (e.kind == "receive" && e.otherEnd.row >= drawn.first) return [];
	const [send, receive] = e.kind == "send" ? [e, e.otherEnd] : [e.otherEnd, e];
	const from = yOf(send.row), to = yOf(receive.row);
	if (peer != x) return [arrow(lanes.x[send.node], from, lanes.x[receive.node], to)];
	const back = Math.max(to, from + 7);
	return [path("arrived", `M${x} ${from}H${side}V${back}`), arrow(side, back, x, back)];
}

function backdrop() {
	const height = drawn.tops.at(-1), within = index => clamp(yOf(rowAt(index)), 0, height);
	return [
		...Array.from({length: lanes.count}, (_, i) => path("lifeline", `M${(i + 0.5) * lanes.width} 0V${height}`)),
		...outages.filter(o => lanes.own[o.node] && within(o.since) < within(o.until))
			.map(o => path("outage", `M${lanes.x[o.node]} ${within(o.since)}V${within(o.until)}`)),
	];
}

// Scrolling

// The rows from first up to end exist. Tops has their offsets, and then their total height.
let drawn = {first: 0, end: 0, tops: [0]};

function topOf(row) {
	const nearest = clamp(row, drawn.first, drawn.end);
	return drawn.tops[nearest - drawn.first] + (row - nearest) * rowHeight;
}

const yOf = row => topOf(row) + arrowHeight;
const scrollOf = row => drawn.first * rowHeight + topOf(row);
const viewHeight = () => main.clientHeight - $("#headings").offsetHeight;
const rowAtScroll = y => Math.max(firstWhere(rows, e => scrollOf(e.row) > y) - 1, 0);

// draw makes the rows around one, and scrolls that to an offset from the top of the view.
function draw(row, offset) {
	const screenful = Math.ceil(main.clientHeight / rowHeight);
	const first = Math.max(row - 2 * screenful, 0), end = Math.min(row + 2 * screenful, rows.length);
	const shown = rows.slice(first, end), elements = shown.map(rowElement);
	$("#rows").replaceChildren(...elements);
	drawn = {first, end, tops: [...elements.map(made => made.offsetTop), $("#rows").offsetHeight]};
	$("svg").replaceChildren(...backdrop(), ...shown.flatMap(shapes));
	$("#drawn").style.top = first * rowHeight + "px";
	$("#run").style.height = scrollOf(rows.length) + "px";
	// Setting it needlessly would cut a smooth scroll short.
	if (Math.abs(main.scrollTop - (scrollOf(row) - offset)) >= 1) main.scrollTop = scrollOf(row) - offset;
}

function follow() {
	const top = rowAtScroll(main.scrollTop), bottom = rowAtScroll(main.scrollTop + viewHeight()), spare = 8;
	if (Math.max(top - spare, 0) >= drawn.first && Math.min(bottom + spare, rows.length) <= drawn.end) return;
	if (main.scrollTop + main.clientHeight >= main.scrollHeight - 1) draw(rows.length, 0);
	else draw(top, scrollOf(top) - main.scrollTop);
}

function visit(e) {
	visited = rows[e?.row];
	if (!e) return;
	draw(e.row, viewHeight() / 2);
	// A row of many lines shows as much as it can.
	const spill = scrollOf(e.row + 1) - main.scrollTop - viewHeight();
	if (spill > 0) main.scrollTop = Math.min(main.scrollTop + spill, scrollOf(e.row));
}

// refresh applies the filters and the window's size, and keeps the reader's place.
function refresh() {
	const middle = rows[rowAtScroll(main.scrollTop + viewHeight() / 2)];
	const offset = middle ? scrollOf(middle.row) - main.scrollTop : 0;
	const atEnd = main.scrollTop > 0 && main.scrollTop + main.clientHeight >= main.scrollHeight - 1;
	filter();
	layOutLanes();
	if (atEnd) draw(rows.length, 0); else draw(rowAt(middle?.index ?? 0), offset);
}

function cycleThrough(button, stops) {
	button.hidden = stops.length == 0;
	button.onclick = () => visit(stops.find(e => e.index > visited?.index) ?? stops[0]);
}

cycleThrough($("#fault"), events.filter(isFault));
cycleThrough($("#marked"), events.filter(e => e.marked));
$("#start").onclick = () => visit(rows[0]);
$("#end").onclick = () => visit(rows.at(-1));
$("#search").oninput = refresh;
main.onscroll = follow;
new ResizeObserver(refresh).observe(main);
refresh();
visit(events.findLast(e => e.marked) ?? rows.at(-1));
main.focus();
