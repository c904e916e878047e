/// <reference types="node" />
import type { IncomingMessage, Server, ServerResponse } from "node:http";

export interface RelayRecord {
  /** The topic, or the queue. */
  topic: string;
  partition: number;
  /** A string, since a number cannot hold every offset. */
  offset: string;
  /** Counts from 1. */
  attempt: number;
  /** Unix milliseconds. */
  timestamp: number | null;
  key: Buffer | null;
  /** Null for a tombstone. */
  value: Buffer | null;
  /** In order, with repeats. */
  headers: { key: string; value: Buffer | null }[];
  /** The same for the records of a topic that must run in turn. */
  orderingKey: Buffer | null;
}

/** The record is done when this returns, or its promise resolves, with any value. If it throws, the record is tried again. */
export type Handler = (record: RelayRecord) => any;

/** Turns a handler into a listener for node:http or a route for Express. It takes every form of request, and never rejects. */
export function relayListener(handler: Handler): (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** Turns a handler into a Fastify plugin with one route, at the prefix that you register it with. The app's hooks run before it. */
export function relayPlugin(handler: Handler): (app: object) => Promise<void>;

export interface ServeOptions {
  /** False leaves SIGTERM to you. */
  drain?: boolean;
  /** Runs after the last handler and before the process exits: close pools and flush traces here. */
  onDrained?: () => unknown;
}

/**
 * Fits a server to the relay, and returns it. Body parsers pass over the relay's requests, and headers may take 4 MiB.
 * On SIGTERM the server closes, running handlers finish, and the process exits.
 */
export function serveRelay<S extends Server>(server: S, options?: ServeOptions): S;

/** An error to throw when the record can never succeed. The relay dead-letters it. */
export function permanent(why: unknown): Error;

/** An error to throw when a dependency is down or overloaded. The relay backs off, and blames no record. */
export function unavailable(why: unknown): Error;

/** Like unavailable, with the time to wait. The relay waits 5 minutes at most. */
export function retryAfter(why: unknown, seconds: number): Error;

export type Priority = "low" | "normal" | "critical";

export interface GateOptions {
  /** Slows critical records as the consumers pass their objective, not only near data loss. */
  slowCriticalAtObjective?: boolean;
  /** Lets everything pass, and counts what would not have. */
  dryRun?: boolean;
}

export interface GateCounts {
  admitted: number;
  refused: number;
  delayed: number;
  /** The callers that wait now. */
  waiting: number;
}

/** Slows a producer as its consumers fall behind. It asks `headway serve` every 2 s, and keeps no process alive. */
export class Gate {
  /**
   * @param route such as http://user:password@headway:9480/api/v1/pressure?topic=orders&group=billing
   * @param whenSilent the priorities that pass while the pressure is unknown; by default the gate loosens by degrees
   */
  constructor(route: string, whenSilent?: Priority[], options?: GateOptions);
  /** Resolves when the first request has been answered, or has failed: within 2 s. */
  readonly ready: Promise<void>;
  /** Says whether a record, or a batch of n, may be sent now. It does no I/O. */
  allow(priority: Priority, n?: number): boolean;
  /** Resolves when a record, or a batch of n, may be sent, and rejects if the signal aborts first. */
  wait(priority: Priority, signal?: AbortSignal, n?: number): Promise<void>;
  /** The whole seconds, from 1 to 60, after which a refused record is worth offering again. */
  retryAfter(priority: Priority): number;
  /** The records of each priority since the gate was made. */
  stats(): Record<Priority, GateCounts>;
  close(): void;
}
