-- A gputally profile. Ids count from 0. NULL means "not known", never 0.

CREATE TABLE run (
  version TEXT NOT NULL,        -- the release of gputally that wrote the file
  command TEXT NOT NULL,        -- a JSON array
  mode TEXT NOT NULL,           -- sampled, exact, light or instructions
  counters TEXT NOT NULL,       -- a JSON array of the counters asked for by name
  host TEXT NOT NULL,
  rank INTEGER,
  start_ns INTEGER,             -- since the Unix epoch
  end_ns INTEGER,
  exit_status INTEGER,
  dropped INTEGER NOT NULL,     -- records that the probe dropped
  origin_ns INTEGER NOT NULL,   -- since the epoch; the timeline's start_ns count from here
  ranks INTEGER,                -- the size of the job
  job TEXT
);

CREATE TABLE processes (
  id INTEGER PRIMARY KEY,
  pid INTEGER NOT NULL,
  name TEXT NOT NULL,
  rank INTEGER,
  calls INTEGER NOT NULL,
  time_ns REAL NOT NULL,
  collective_ns REAL NOT NULL,  -- the part of time_ns in NCCL or RCCL kernels
  first_ns INTEGER,             -- the start of its first launch, since the epoch
  last_ns INTEGER,              -- the end of its last
  timed_calls INTEGER,
  added_ns INTEGER              -- what measuring added to its threads' time
);

CREATE TABLE devices (
  id INTEGER PRIMARY KEY,
  api TEXT NOT NULL,            -- cuda, vulkan, opencl, opengl or hip
  name TEXT NOT NULL,
  uuid TEXT,
  vendor_id INTEGER NOT NULL,
  arch TEXT,
  driver TEXT NOT NULL,
  units INTEGER,
  clock_hz INTEGER,
  peak_dram_bytes_per_s REAL
);

CREATE TABLE metrics (
  id INTEGER PRIMARY KEY,       -- 0 is time_ns
  name TEXT NOT NULL,
  unit TEXT NOT NULL,
  description TEXT NOT NULL,
  additive INTEGER NOT NULL,    -- 1 if calls add up, 0 if they average by time
  follows_time INTEGER NOT NULL, -- 1 if it is formed from the time
  formula TEXT                  -- over a row's other metrics, in the notation of catalog files
);

CREATE TABLE names (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,           -- demangled, or the program's labels
  symbol TEXT                   -- mangled
);

CREATE TABLE notes (
  id INTEGER PRIMARY KEY,
  text TEXT NOT NULL,           -- a remark on a value, or the reason why there is none
  reason TEXT                   -- a word for that reason, where there is one
);

CREATE TABLE work (             -- the rows of a report
  id INTEGER PRIMARY KEY,
  device INTEGER NOT NULL REFERENCES devices,
  kind TEXT NOT NULL,           -- draw, dispatch, kernel, copy, other or region
  name INTEGER NOT NULL REFERENCES names,
  calls INTEGER NOT NULL,
  calls_estimated INTEGER NOT NULL,
  shortest_ns REAL,
  longest_ns REAL,
  grid_x INTEGER, grid_y INTEGER, grid_z INTEGER,
  block_x INTEGER, block_y INTEGER, block_z INTEGER,
  workgroup INTEGER,
  registers INTEGER,
  scalar_registers INTEGER,
  shared_bytes INTEGER,
  dynamic_shared_bytes INTEGER,
  shared_pool_bytes INTEGER,
  scratch_bytes INTEGER,
  wave_size INTEGER,
  code INTEGER,                 -- tells apart builds of one name
  pipeline INTEGER REFERENCES pipelines -- a label has a row for each
);

CREATE TABLE means (            -- one for each work and metric
  work INTEGER NOT NULL REFERENCES work,
  metric INTEGER NOT NULL REFERENCES metrics,
  mean REAL,                    -- for one call
  quality TEXT,                 -- exact, sampled or shared; NULL, like mean, if unavailable
  note INTEGER REFERENCES notes,
  launches INTEGER NOT NULL,    -- the launches that it was measured on
  deviation REAL,               -- the standard deviation between them
  uncertainty REAL,             -- half the width of its 90% interval, over the mean
  PRIMARY KEY (work, metric)
) WITHOUT ROWID;

CREATE TABLE variants (         -- kinds of launch within one work
  id INTEGER PRIMARY KEY,
  work INTEGER NOT NULL REFERENCES work,
  share REAL NOT NULL,          -- of the calls, from 0 to 1
  time_ns REAL NOT NULL
);

CREATE TABLE variant_means (    -- as means
  variant INTEGER NOT NULL REFERENCES variants,
  metric INTEGER NOT NULL REFERENCES metrics,
  mean REAL,
  quality TEXT,
  note INTEGER REFERENCES notes,
  launches INTEGER NOT NULL,
  deviation REAL,
  uncertainty REAL
);

CREATE TABLE instructions (     -- one for each sampled instruction and state of the warp
  name INTEGER NOT NULL REFERENCES names,
  offset INTEGER NOT NULL,
  file TEXT,
  line INTEGER,
  stall TEXT NOT NULL,
  samples INTEGER NOT NULL
);

CREATE TABLE notices (
  cause TEXT NOT NULL,
  fix TEXT
);

CREATE TABLE scopes (           -- NVTX ranges and debug labels
  id INTEGER PRIMARY KEY,
  parent INTEGER REFERENCES scopes,
  name TEXT NOT NULL
);

CREATE TABLE ranges (           -- a host thread's visits to scopes
  scope INTEGER NOT NULL REFERENCES scopes,
  process INTEGER NOT NULL REFERENCES processes,
  thread INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  duration_ns INTEGER NOT NULL
);

CREATE TABLE activity (         -- consecutive launches of one process, condensed
  device INTEGER NOT NULL REFERENCES devices,
  start_ns INTEGER NOT NULL,
  duration_ns INTEGER NOT NULL,
  launches INTEGER NOT NULL,
  busy_ns INTEGER NOT NULL,     -- the sum of their times
  estimated_ns INTEGER NOT NULL, -- the part of that for launches that were not timed
  ours_ns INTEGER NOT NULL      -- the idle time in it, or just before, that measuring caused
);

-- These two have a further column, metric_N, for each metric N that they hold.
-- Columns that many runs leave empty are added to launches when first used, and then cost nothing.

CREATE TABLE launches (
  work INTEGER NOT NULL REFERENCES work,
  process INTEGER NOT NULL REFERENCES processes,
  queue INTEGER NOT NULL,
  scope INTEGER REFERENCES scopes,
  start_ns INTEGER,
  duration_ns INTEGER,
  overlapped INTEGER NOT NULL
);

CREATE TABLE samples (
  device INTEGER NOT NULL REFERENCES devices,
  start_ns INTEGER NOT NULL,
  duration_ns INTEGER NOT NULL
);

CREATE VIEW report AS
SELECT work.id AS work, work.kind, names.name, work.calls, metrics.name AS metric, means.mean,
       CASE WHEN metrics.additive THEN means.mean * work.calls END AS total,
       coalesce(means.quality, 'unavailable') AS quality, notes.text AS note
FROM means
JOIN work ON work.id = means.work
JOIN names ON names.id = work.name
JOIN metrics ON metrics.id = means.metric
LEFT JOIN notes ON notes.id = means.note;
