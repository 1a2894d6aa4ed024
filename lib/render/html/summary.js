// Draws the page of many jobs.

/** @param {Group} group @param {boolean} namesArray */
function groupBlock(group, namesArray) {
    const settings = [{title: 'Resubmit with', text: group.options}, {title: 'On the srun line', text: group.for_step}]
        .filter(setting => setting.text).map(setting => settingLine({...setting, basis: ''}));
    return html('div', {class: 'unbroken'},
                html('p', {class: 'finding'}, breakable(`${namesArray && group.array ? `In array ${group.array}, ${group.event}` : sentence(group.event)}.`)),
                html('div', {class: 'advice'}, ...settings, html('p', {}, breakable(sentence(group.reason))),
                     html('p', {class: 'faint'}, 'Details: ', html('code', {}, breakable(group.details)))));
}

/**
 * A bar for each job, in their order. Failures are drawn last, so that one among thousands shows.
 * @param {Job[]} jobs
 * @param {number} width
 */
function peaksChart(jobs, width) {
    const LEFT = 58, TOP = 8, BOTTOM = 160, WIDEST_SLOT = 90, LETTER = 7;
    const ceiling = Math.max(largest(jobs.map(job => Math.max(job.peak, job.limit ?? 0))), 1);
    const slot = Math.min((width - LEFT - 8) / jobs.length, WIDEST_SLOT), thickness = Math.max(slot * 0.7, 1);
    /** @param {number} index */
    const x = index => Math.round(LEFT + slot * (index + 0.5));
    /** @param {number} value */
    const y = value => Math.round(BOTTOM - (BOTTOM - TOP) * value / ceiling);
    /** @type {(kind: string, line: (job: Job, index: number) => string | false) => Element} */
    const lines = (kind, line) => svg('path', {class: kind, d: [...new Set(jobs.map(line).filter(Boolean))].join('')});

    const chart = svg('svg', {viewBox: `0 0 ${width} ${BOTTOM + 20}`, role: 'img', 'aria-label': 'The peak of each job', style: `--thickness: ${thickness}`});
    for (const {value, text} of byteTicks(ceiling, 5))
        chart.append(svg('line', {class: 'grid', x1: LEFT, x2: width - 8, y1: y(value), y2: y(value)}),
                     svg('text', {x: LEFT - 6, y: y(value) + 4, 'text-anchor': 'end'}, text));
    const labelWidth = LETTER * largest(jobs.map(job => job.id.length)) + 10;
    for (const index of multiples(Math.ceil(roundStep(labelWidth / slot)), jobs.length - 1).filter(each => x(each) + labelWidth / 2 < width))
        chart.append(svg('text', {x: x(index), y: BOTTOM + 15, 'text-anchor': 'middle'}, jobs[index].id));
    chart.append(lines('peak', (job, i) => !job.has_failed && `M${x(i)} ${BOTTOM}V${y(job.peak)}`),
                 lines('failed', (job, i) => job.has_failed && `M${x(i)} ${BOTTOM}V${y(job.peak)}`),
                 lines('cap', (job, i) => job.limit !== null && `M${x(i) - thickness / 2} ${y(job.limit)}h${thickness}`));
    return chart;
}

/**
 * Of many jobs it shows at first the first failures, and only then the first of the others.
 * @param {Job[]} jobs
 */
function drawJobs(jobs) {
    const SHOWN = 100;
    /** @param {Job} job */
    const row = job => html('tbody', {}, html('tr', {},
        html('th', {scope: 'row'}, job.id), html('td', {}, breakable(job.name)), html('td', {class: job.has_failed ? 'alarm' : ''}, breakable(job.outcome)),
        html('td', {class: 'number', 'data-title': 'Peak'}, (job.went_on ? '>' : '') + bytes(job.peak)),
        html('td', {class: 'number', 'data-title': 'Limit'}, job.limit === null ? 'none' : bytes(job.limit)),
        html('td', {class: 'cause'}, breakable(job.cause))));
    /** @param {Job[]} shown */
    const draw = shown => {
        const headers = ['Job', 'Name', 'Outcome', 'Peak', 'Limit', 'Cause'].map(
            title => html('th', {scope: 'col', class: ['Peak', 'Limit'].includes(title) ? 'number' : ''}, title));
        byId('jobs-rows').replaceChildren(html('thead', {}, html('tr', {}, ...headers)));
        shown.forEach(job => byId('jobs-rows').append(row(job)));
        byId('jobs-more').hidden = shown.length === jobs.length;
    };
    const first = new Set([...jobs.filter(job => job.has_failed), ...jobs.filter(job => !job.has_failed)].slice(0, SHOWN));

    byId('jobs-more').textContent = `${SHOWN} of ${counted(jobs.length)} are shown, with failures before others. Show all`;
    byId('jobs-more').addEventListener('click', () => draw(jobs));
    draw(jobs.filter(job => first.has(job)));
}

/** @param {Summary} summary */
function drawSummary({headline, groups, jobs}) {
    const array = jobs.every(job => job.array === jobs[0].array) ? jobs[0].array : '';
    const isSound = jobs.every(job => job.outcome === 'ok' && job.peak <= (job.limit ?? Infinity));

    document.title = `malt-dump: ${headline}`;
    byId('verdict').className = groups.length ? 'alarm' : isSound ? 'good' : 'warning';
    byId('status').textContent = array ? `Array ${array}` : 'Summary';
    byId('headline').replaceChildren(breakable(headline));
    groups.forEach(group => byId('groups').append(groupBlock(group, !array)));
    drawToWidth(byId('peaks-chart'), width => byId('peaks-chart').replaceChildren(peaksChart(jobs, width)));
    drawJobs(jobs);
}

drawSummary(readData());
