// @ts-check
// Draws the report from the data in the page. Users' text only ever becomes text nodes.
'use strict';

/**
 * @typedef {'resident' | 'live' | 'peak' | 'growth'} Measure
 * @typedef {{count: number, min_bytes: number, median_bytes: number, max_bytes: number}} Spread
 * @typedef {{first: number, lines: string[], is_newer: boolean}} Source
 * @typedef {{name: string, file: string, line: number, stack: string[], named: number,
 *     resident_text: string, resident_bytes: number, live_bytes: number, peak_bytes: number,
 *     growth_bytes_per_s: number, per_process: Spread, source: Source | null}} Site
 * @typedef {{frames: number[]} & Record<Measure, number>} Stack
 * @typedef {{outcome: string, summary: string, node: string, limit_bytes: number,
 *     limit_source: string, advice: string, request: string, notes: string[], measure: Measure,
 *     victims: {text: string, rank: number}[], victim_count: number,
 *     causes: {kind: string, text: string}[], parts: {label: string, bytes: number}[],
 *     timeline: number[][], marks: {time_s: number, number: number, text: string, is_failure: boolean}[],
 *     ranks: Spread & {outliers: {rank: number, node: string, held_bytes: number}[]},
 *     ranks_by_node: Record<string, number[]>, flame: {names: string[], stacks: Stack[]},
 *     sites: Site[]}} Report
 * @typedef {{name: string, value: number, parent: Frame | null, children: Map<number, Frame>}} Frame
 */

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Report} */
const report = JSON.parse(byId('data').textContent || '');

/**
 * @template {Element} Kind
 * @param {Kind} node
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function fill(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes))
        node.setAttribute(name, String(value));
    node.append(...children);
    return node;
}

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: (Node | string)[]) => HTMLElement} */
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: (Node | string)[]) => Element} */
const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @param {number} count */
function bytes(count) {
    const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
    let unit = 0;
    for (; count >= 1023.5; count /= 1024)
        unit++;
    return `${count.toFixed(unit > 0 && count < 99.95 ? 1 : 0)}\u00a0${units[unit]}`;
}

/** @param {number} perSecond */
function rate(perSecond) {
    if (perSecond <= 0)
        return '\u2013';
    return perSecond >= 10 * 2 ** 20 ? `${bytes(perSecond)}/s` : `${bytes(perSecond * 3600)}/h`;
}

/** @param {number} seconds */
function duration(seconds) {
    if (seconds < 120)
        return `${Number(seconds.toPrecision(seconds < 10 ? 2 : 3))}\u00a0s`;
    return seconds < 7200 ? `${Math.round(seconds / 60)}\u00a0min` : `${(seconds / 3600).toFixed(1)}\u00a0h`;
}

/** @param {string} text */
const sentence = text => /^[a-z]+\b(?![_.:(])/.test(text) ? text[0].toUpperCase() + text.slice(1) : text;

/** @param {number[]} values */
const largest = values => values.reduce((a, b) => Math.max(a, b), 0);

/** @param {string} id */
function show(id) {
    byId(id).hidden = false;
}

function drawVerdict() {
    const failed = report.outcome !== 'ok';
    document.title = `malt-dump: ${report.summary}`;
    byId('verdict').classList.toggle('failed', failed);
    byId('outcome').textContent = `malt-dump \u00b7 ${failed ? report.outcome : 'no memory failure'}`;
    byId('summary').textContent = report.summary;

    const victims = report.victims.slice(0, 3).map(victim => victim.text);
    if (report.victim_count > victims.length)
        victims.push(`and ${report.victim_count - victims.length} more`);
    byId('victims').append(...victims.map(text => html('p', {}, text)));

    const causes = report.causes.map(cause => html('p', {class: 'cause'}, html('span', {class: 'kind'}, cause.kind), cause.text));
    if (report.advice) {
        const [before, ...after] = report.request ? report.advice.split(report.request) : [report.advice];
        const request = after.length ? [html('code', {}, report.request), after.join(report.request)] : [];
        causes.splice(1, 0, html('p', {class: 'advice'}, sentence(before), ...request));
    }
    byId('causes').append(...causes);
    byId('notes').append(...report.notes.map(note => html('p', {}, `Note: ${note}`)));
}

const KINDS = [
    ['private', 'private memory'], ['shared', 'shared memory and files in memory'], ['kernel', 'kernel'],
    ['cache', 'file cache, which the kernel can drop'],
];

function drawTimeline() {
    const rows = report.timeline;
    if (rows.length < 2)
        return;
    show('timeline');
    const width = byId('timeline-chart').clientWidth, height = 250, left = 66, right = width - 10, top = 22, bottom = height - 24;
    /** @type {(row: number[], kinds: number) => number} */
    const stacked = (row, kinds) => row.slice(1, kinds + 1).reduce((a, b) => a + b, 0);
    const hasLimit = report.limit_source !== 'node';
    const ceiling = Math.max(hasLimit ? report.limit_bytes : 1, largest(rows.map(row => stacked(row, hasLimit ? 4 : 3))));
    const end = Math.max(rows[rows.length - 1][0], largest(report.marks.map(mark => mark.time_s)), 1e-6);
    /** @param {number} time */
    const x = time => left + (right - left) * time / end;
    /** @param {number} value */
    const y = value => bottom - (bottom - top) * Math.min(value / ceiling, 1);

    const chart = svg('svg', {height, role: 'img', 'aria-label': `Memory on ${report.node} over ${duration(end)}`});
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
        const level = y(ceiling * share);
        const anchor = share === 0 ? 'start' : share === 1 ? 'end' : 'middle';
        chart.append(svg('line', {class: 'grid', x1: left, x2: right, y1: level, y2: level}),
                     svg('text', {x: left - 6, y: level + 4, 'text-anchor': 'end'}, bytes(ceiling * share)),
                     svg('text', {x: x(end * share), y: height - 6, 'text-anchor': anchor}, duration(end * share)));
    }
    for (let kinds = hasLimit ? 4 : 3; kinds > 0; kinds--) {
        const points = rows.map(row => `${x(row[0])},${y(stacked(row, kinds))}`).join(' ');
        chart.append(svg('polygon', {points: `${left},${bottom} ${points} ${x(rows[rows.length - 1][0])},${bottom}`, style: `fill: var(--${KINDS[kinds - 1][0]})`}));
    }
    if (hasLimit) {
        const level = y(report.limit_bytes);
        chart.append(svg('line', {class: 'limit', x1: left, x2: right, y1: level, y2: level}),
                     svg('text', {class: 'alarm', x: left + 4, y: level - 6}, `limit: ${bytes(report.limit_bytes)}`));
    }
    for (const mark of report.marks) {
        const at = x(mark.time_s);
        chart.append(svg('line', {class: mark.is_failure ? 'failure' : 'dump', x1: at, x2: at, y1: top - 6, y2: bottom}),
                     svg('text', {class: mark.is_failure ? 'alarm' : '', x: at, y: top - 9, 'text-anchor': 'middle'}, String(mark.number)));
    }
    byId('timeline-chart').replaceChildren(chart);

    const swapped = largest(rows.map(row => row[5]));
    byId('timeline-legend').replaceChildren(
        ...KINDS.slice(0, hasLimit ? 4 : 3).map(([kind, label]) => html('span', {}, html('i', {style: `background: var(--${kind})`}), label)),
        swapped ? html('span', {}, `up to ${bytes(swapped)} more was swapped out`) : '');
    byId('timeline-marks').replaceChildren(...report.marks.map(
        mark => html('p', {class: mark.is_failure ? 'alarm' : ''}, `${mark.number}. At ${duration(mark.time_s)}, ${report.node} ${mark.text}`)));
}

function drawParts() {
    const total = report.parts.reduce((sum, part) => sum + part.bytes, 0);
    const parts = report.parts.filter(part => part.bytes >= total / 500).sort((a, b) => b.bytes - a.bytes);
    if (parts.length)
        show('parts');
    byId('parts-list').append(...parts.flatMap(part => [
        html('span', {}, part.label), html('span', {class: 'number'}, bytes(part.bytes)),
        html('span', {class: 'bar', style: `width: ${100 * part.bytes / total}%`}),
    ]));
}

// A row for each node, fullest first, and a dot for each rank. Rows get thinner for a large job.
function drawRanks() {
    const ranks = report.ranks;
    if (ranks.count < 2)
        return;
    show('ranks');
    const nodes = Object.entries(report.ranks_by_node).sort((a, b) => b[1][1] - a[1][1]);
    const named = Math.min(nodes.length, 12), width = byId('ranks-chart').clientWidth, left = 92, right = width - 14;
    const thin = nodes.length > named ? Math.min(6, 160 / (nodes.length - named)) : 0;
    const bottom = 22 * named + thin * (nodes.length - named) + 16;
    const outliers = new Set(ranks.outliers.map(outlier => outlier.rank));
    /** @param {number} value */
    const x = value => Math.round(left + (right - left) * value / Math.max(ranks.max_bytes, 1));

    const chart = svg('svg', {height: bottom + 20, role: 'img', 'aria-label': 'The memory of each rank, by node'});
    const dots = {rank: new Set(), outlier: new Set()};
    nodes.forEach(([node, pairs], row) => {
        const level = Math.round(row < named ? 22 * row + 12 : 22 * named + 10 + thin * (row - named));
        if (row < named)
            chart.append(svg('line', {class: 'grid', x1: left, x2: right, y1: level, y2: level}),
                         svg('text', {x: left - 10, y: level + 4, 'text-anchor': 'end'}, node.slice(-12)));
        else if (row === named)
            chart.append(svg('text', {x: left - 10, y: level + 10, 'text-anchor': 'end'}, `${nodes.length - named} more`));
        for (let i = 0; i < pairs.length; i += 2)
            dots[outliers.has(pairs[i]) ? 'outlier' : 'rank'].add(`M${x(pairs[i + 1] * 1024)} ${level}h0`);
    });
    chart.append(svg('line', {class: 'dump', x1: x(ranks.median_bytes), x2: x(ranks.median_bytes), y1: 0, y2: bottom}),
                 ...Object.entries(dots).map(([kind, marks]) => svg('path', {class: kind, d: [...marks].join('')})),
                 svg('text', {x: left, y: bottom + 14}, '0'),
                 svg('text', {x: right, y: bottom + 14, 'text-anchor': 'end'}, bytes(ranks.max_bytes)));
    byId('ranks-chart').replaceChildren(chart);
    byId('ranks-summary').textContent = `${ranks.count.toLocaleString('en')} ranks held ${bytes(ranks.min_bytes)} to ${bytes(ranks.max_bytes)} each. ` +
                                        `The dashed line is their median, ${bytes(ranks.median_bytes)}.`;
    byId('ranks-outliers').replaceChildren(...ranks.outliers.slice(0, 8).map(outlier => html('p', {class: 'alarm'},
        `Rank ${outlier.rank} on ${outlier.node} held ${bytes(outlier.held_bytes)}, ${(outlier.held_bytes / Math.max(ranks.median_bytes, 1)).toFixed(1)} times the median.`)));
}

class Flame {
    constructor() {
        this.measure = report.measure;
        this.root = this.zoomed = this.build();
        /** @type {Map<Frame, HTMLElement>} */
        this.buttons = new Map();
        this.search = /** @type {HTMLInputElement} */ (byId('flame-search'));
        this.search.addEventListener('input', () => this.draw());
        for (const measure of /** @type {Measure[]} */ (['resident', 'live', 'peak', 'growth'])) {
            const button = html('button', {type: 'button', id: `measure-${measure}`}, measure);
            button.toggleAttribute('disabled', !report.flame.stacks.some(stack => stack[measure] > 0));
            button.addEventListener('click', () => {
                this.measure = measure;
                this.root = this.zoomed = this.build();
                this.draw();
            });
            byId('flame-measures').append(button);
        }
    }

    /** @returns {Frame} */
    build() {
        /** @type {Frame} */
        const root = {name: 'all', value: 0, parent: null, children: new Map()};
        for (const stack of report.flame.stacks.filter(each => each[this.measure] > 0)) {
            let frame = root;
            root.value += stack[this.measure];
            for (const index of stack.frames) {
                const child = frame.children.get(index) || {name: report.flame.names[index], value: 0, parent: frame, children: new Map()};
                frame.children.set(index, child);
                child.value += stack[this.measure];
                frame = child;
            }
        }
        return root;
    }

    /** @param {number} value */
    figure(value) {
        return `${this.measure === 'growth' ? rate(value) : bytes(value)} (${(100 * value / Math.max(this.root.value, 1)).toFixed(1)}%)`;
    }

    /** @param {string} name */
    matches(name) {
        const wanted = this.search.value.trim().toLowerCase();
        return wanted !== '' && name.toLowerCase().includes(wanted);
    }

    /** @param {Frame} frame */
    shownChildren(frame) {
        return [...frame.children.values()].filter(child => this.buttons.has(child)).sort((a, b) => b.value - a.value);
    }

    /** @param {Frame} frame */
    zoom(frame) {
        this.zoomed = frame;
        this.draw();
        this.buttons.get(frame)?.focus();
    }

    /** @param {KeyboardEvent} event @param {Frame} frame */
    onKey(event, frame) {
        const row = frame.parent ? this.shownChildren(frame.parent) : [frame];
        /** @type {Record<string, Frame | null | undefined>} */
        const neighbours = {ArrowUp: frame.parent, ArrowDown: this.shownChildren(frame)[0],
                            ArrowLeft: row[row.indexOf(frame) - 1], ArrowRight: row[row.indexOf(frame) + 1]};
        const neighbour = neighbours[event.key];
        if (event.key === 'Escape')
            this.zoom(this.root);
        else if (neighbour)
            this.buttons.get(neighbour)?.focus();
        if (event.key in neighbours)
            event.preventDefault();
    }

    /** @param {Frame} frame @param {number} depth @param {number} left @param {number} width */
    place(frame, depth, left, width) {
        const label = `${frame.name}: ${this.figure(frame.value)}`;
        const hue = 8 + [...frame.name.split(' ')[0]].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 41, 0);
        const button = html('button', {type: 'button', title: label, 'aria-label': label, tabindex: frame === this.zoomed ? 0 : -1,
                                       style: `left: ${left}%; width: ${width}%; top: ${23 * depth}px; --hue: ${hue}`}, width > 2 ? frame.name : '');
        button.classList.toggle('match', frame !== this.root && this.matches(frame.name));
        button.addEventListener('click', () => this.zoom(frame));
        button.addEventListener('keydown', event => this.onKey(event, frame));
        for (const type of ['focus', 'mouseenter'])
            button.addEventListener(type, () => byId('flame-status').textContent = label);
        this.buttons.set(frame, button);
        return button;
    }

    /** @param {Frame} frame @param {number} depth @param {number} left @returns {number} how deep it goes */
    placeTree(frame, depth, left) {
        let deepest = depth;
        this.place(frame, depth, left, 100 * frame.value / Math.max(this.zoomed.value, 1));
        for (const child of [...frame.children.values()].sort((a, b) => b.value - a.value)) {
            const width = 100 * child.value / this.zoomed.value;
            if (width >= 0.3)
                deepest = Math.max(deepest, this.placeTree(child, depth + 1, left));
            left += width;
        }
        return deepest;
    }

    draw() {
        /** @type {Frame[]} */
        const above = [];
        for (let frame = this.zoomed.parent; frame; frame = frame.parent)
            above.unshift(frame);
        this.buttons.clear();
        above.forEach((frame, depth) => this.place(frame, depth, 0, 100).classList.add('above'));
        byId('flame-chart').style.height = `${23 * (this.placeTree(this.zoomed, above.length, 0) + 1)}px`;
        byId('flame-chart').replaceChildren(...this.buttons.values());
        for (const button of byId('flame-measures').children)
            button.setAttribute('aria-pressed', String(button.textContent === this.measure));

        const matched = report.flame.stacks.filter(stack => stack.frames.some(index => this.matches(report.flame.names[index])));
        byId('flame-status').textContent = this.search.value.trim()
            ? `Matches: ${this.figure(matched.reduce((sum, stack) => sum + stack[this.measure], 0))}`
            : `${this.zoomed.name}: ${this.figure(this.zoomed.value)}`;
    }
}

/** @param {string[]} lines @param {number} named */
const listing = (lines, named) => html('pre', {}, ...lines.map((line, index) => html('span', {class: index === named ? 'named' : ''}, line)));

/** @param {Site} site */
function siteDetail(site) {
    const {source, per_process: spread} = site;
    const detail = html('div', {class: 'detail'}, listing(site.stack, site.named));
    if (source)
        detail.append(html('div', {}, listing(source.lines.map((line, index) => `${String(source.first + index).padStart(5)}  ${line}`), site.line - source.first),
                           html('p', {class: 'faint'}, site.file, source.is_newer ? ' has changed since the job began, so these may be other lines.' : '')));
    const perProcess = `In each of ${spread.count} processes: least ${bytes(spread.min_bytes)}, median ${bytes(spread.median_bytes)}, most ${bytes(spread.max_bytes)}.`;
    return html('td', {colspan: 5}, html('p', {class: 'faint'}, spread.count > 1 ? perProcess : ''), detail);
}

/** @type {{title: string, style: string, key: (site: Site) => number, text: (site: Site) => string}[]} */
const COLUMNS = [
    {title: 'Resident', style: report.measure === 'resident' ? 'number' : 'number wide', key: site => site.resident_bytes,
     text: site => site.resident_bytes ? site.resident_text : '\u2013'},
    {title: 'Live', style: report.measure === 'live' ? 'number' : 'number wide', key: site => site.live_bytes, text: site => bytes(site.live_bytes)},
    {title: 'Live at peak', style: report.measure === 'peak' ? 'number' : 'number wide', key: site => site.peak_bytes, text: site => bytes(site.peak_bytes)},
    {title: 'Growth', style: 'number', key: site => site.growth_bytes_per_s, text: site => rate(site.growth_bytes_per_s)},
];

/** @param {Site} site @param {boolean} isOpen */
function siteRows(site, isOpen) {
    const button = html('button', {type: 'button', class: 'code'}, site.name);
    const detail = html('tr', {}, siteDetail(site));
    /** @param {boolean} open */
    const set = open => {
        detail.hidden = !open;
        button.setAttribute('aria-expanded', String(open));
    };
    set(isOpen);
    button.addEventListener('click', () => set(detail.hidden));
    return html('tbody', {}, html('tr', {}, html('td', {}, button), ...COLUMNS.map(column => html('td', {class: column.style}, column.text(site)))), detail);
}

// At first the order is the verdict's: by each site's part in what happened.
function drawSites() {
    const bodies = new Map(report.sites.map((site, index) => [site, siteRows(site, index === 0)]));
    const columns = [{title: 'Allocated at', style: '', key: (/** @type {Site} */ site) => -report.sites.indexOf(site)}, ...COLUMNS];
    const table = html('table');
    const headers = columns.map(column => {
        const header = html('th', {class: column.style, scope: 'col'}, html('button', {type: 'button'}, column.title));
        header.addEventListener('click', () => {
            const sign = header.getAttribute('aria-sort') === 'descending' ? -1 : 1;
            headers.forEach(each => each.removeAttribute('aria-sort'));
            header.setAttribute('aria-sort', sign > 0 ? 'descending' : 'ascending');
            table.append(...[...bodies].sort((a, b) => sign * (column.key(b[0]) - column.key(a[0]))).map(([, body]) => body));
        });
        return header;
    });
    table.append(html('thead', {}, html('tr', {}, ...headers)), ...bodies.values());
    byId('sites-table').append(table);
}

drawVerdict();
drawTimeline();
drawParts();
drawRanks();
if (report.sites.length) {
    show('flame');
    show('sites');
    new Flame().draw();
    drawSites();
}
window.addEventListener('resize', () => {
    drawTimeline();
    drawRanks();
});
