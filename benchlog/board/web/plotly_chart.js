// Draws with Plotly. Users' text never reaches it, since it reads tags: legends and hovers are the page's own.

import { loadScript } from "./data.js";

export class PlotlyChart {
  constructor(canvas) {
    this.canvas = canvas;
  }

  load() {
    return loadScript("board/plotly.js");
  }

  draw(traces, layout) {
    return window.Plotly.react(this.canvas, traces, layout, {
      displayModeBar: false,
      showTips: false,
      doubleClick: "autosize",
    });
  }

  /** In pixels. A point with no value lies on the axis. */
  position(trace, index) {
    const { xaxis, yaxis, yaxis2 } = this.canvas._fullLayout;
    const vertical = trace.yaxis === "y2" ? yaxis2 : yaxis;
    const down = trace.y[index] === null ? vertical._length : vertical.d2p(trace.y[index]);
    return [xaxis._offset + xaxis.d2p(trace.x[index]), vertical._offset + down];
  }

  /** Each handler but `onLeave` gets the numbers of a trace and of its point. */
  listen({ onHover, onLeave, onClick }) {
    this.canvas.on("plotly_hover", ({ points: [at] }) => onHover(at.curveNumber, at.pointNumber));
    this.canvas.on("plotly_unhover", onLeave);
    this.canvas.on("plotly_click", ({ points: [at] }) => onClick(at.curveNumber, at.pointNumber));
  }

  /** The handler gets the ends of each axis, or null for one that shows all. */
  listenToZoom(onZoom) {
    this.canvas.on("plotly_relayout", () => {
      const [x, y] = [this.canvas.layout.xaxis, this.canvas.layout.yaxis].map((axis) =>
        axis.autorange ? null : axis.range,
      );
      onZoom({ x, y });
    });
  }

  drop() {
    window.Plotly?.purge(this.canvas);
  }
}

/** For the few names that must stand on an axis. */
export function asPlotlyText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}
