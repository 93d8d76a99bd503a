"""Generated scans of a scanner that stands still, with true classes. Their density falls with the range squared."""

import numpy as np

import fewclick

GROUND, CROWN, WALL, TRUNK, CAR, FURNITURE, CEILING = 2, 5, 6, 23, 24, 25, 26
_RANGE_M, _NOISE_M = 40, 0.002
_FREE_PATH_M = 1.5  # of a ray among leaves


class Scanner:
    """At the origin. Each thing that is added shortens the rays that it stops."""

    def __init__(self, columns, elevations_deg, seed=0):
        self.rng, self.azimuths = np.random.default_rng(seed), np.linspace(-np.pi, np.pi, columns, endpoint=False)
        azimuth, elevation = self.azimuths[:, None], np.radians(elevations_deg)
        rays = np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)
        self.rays = np.stack(np.broadcast_arrays(*rays), dtype=np.float32) + np.float32(1e-9)
        self.ranges = np.full(self.rays.shape[1:], _RANGE_M, np.float32)
        self.codes, self.things = np.zeros((2, *self.ranges.shape), np.uint8)

    def level(self, z, code):
        self._stop(slice(None), z / self.rays[2], code)

    def box(self, low, high, code):
        low, high = np.array([low, high], np.float32)
        columns = self._towards((low + high) / 2, np.hypot(*(high - low)[:2]) / 2)
        planes = np.array([low, high])[..., None, None] / self.rays[:, columns]
        enters, leaves = planes.min(axis=0).max(axis=0), planes.max(axis=0).min(axis=0)
        self._stop(columns, np.where(enters < leaves, enters, -1), code)

    def tree(self, x, y, height):
        trunk_m, crown_m, centre = height / 50, height / 4, np.array([x, y, 0.65 * height], np.float32)
        columns = self._towards(centre, trunk_m)
        enters = _crossings(self.rays[:2, columns], centre[:2], trunk_m)[0]
        self._stop(columns, np.where(enters * self.rays[2, columns] < centre[2], enters, -1), TRUNK)
        columns = self._towards(centre, crown_m)
        enters, leaves = _crossings(self.rays[:, columns], centre, crown_m)
        leaf = enters + self.rng.exponential(_FREE_PATH_M, enters.shape)
        self._stop(columns, np.where(leaf < leaves, leaf, -1), CROWN)

    def cloud(self, coloured=True):
        hit = self.codes > 0
        ranges, things = self.ranges[hit], self.things[hit]
        xyz = (self.rays[:, hit] * (ranges + self.rng.normal(0, _NOISE_M, len(ranges)))).T
        xyz[:, 2] += 0.15 * np.sin(xyz[:, 0] / 5) * np.cos(xyz[:, 1] / 7)  # no ground is flat
        looks = self.rng.uniform(0.2, 0.8, (256, 4))[things] * self.rng.uniform(0.85, 1.15, (len(ranges), 1))
        fields = {"rgb": (255 * looks[:, 1:]).astype(np.uint16) * 257} if coloured else {}
        intensity = (60_000 * looks[:, 0] / (1 + ranges / 20)).astype(np.uint16)
        return fewclick.Cloud(xyz.round(3), intensity=intensity, classification=self.codes[hit], **fields)

    def _towards(self, centre, radius):
        """The columns that can meet something of this radius."""
        away, turn = np.hypot(*centre[:2]), np.exp(1j * (self.azimuths - np.arctan2(centre[1], centre[0])))
        return np.flatnonzero(abs(np.angle(turn)) <= (np.arcsin(radius / away) if radius < away else np.pi))

    def _stop(self, columns, ranges, code):
        nearer = (ranges > 0) & (ranges < self.ranges[columns])
        for table, values in ((self.ranges, ranges), (self.codes, code), (self.things, int(self.rng.integers(256)))):
            table[columns] = np.where(nearer, values, table[columns])


def _crossings(rays, centre, radius):
    """The ranges at which rays enter and leave a circle or a sphere; NaN for those that miss it."""
    squared, along = (rays**2).sum(axis=0), np.tensordot(centre, rays, 1)
    with np.errstate(invalid="ignore"):
        half = np.sqrt(along**2 - squared * (centre @ centre - radius**2))
    return (along - half) / squared, (along + half) / squared


def _street(scanner):
    between, ground = scanner.rng.uniform, -1.6
    scanner.level(ground, GROUND)
    for side in (-1, 1):
        for x in range(-42, 42, 14):
            near, far = side * between(13, 18), side * 30
            scanner.box((x, min(near, far), ground), (x + between(9, 13), max(near, far), between(5, 14)), WALL)
        for x in np.arange(-36, 36, 8) + between(0, 4, 9):
            scanner.tree(x, side * between(7, 11), between(7, 14))
            for low, high, inset in ((0.25, 0.9, 0), (0.9, 1.45, 0.9)) if between() < 0.6 else ():
                y = 4.5 * side
                scanner.box((x + inset, y - 0.85, ground + low), (x + 4.2 - inset, y + 0.85, ground + high), CAR)
    return scanner


def terrestrial(columns):
    """A street from a tripod: about 0.3 × `columns`² points within 40 m."""
    return _street(Scanner(columns, np.linspace(-60, 80, round(columns * 140 / 360)))).cloud()


def sweep():
    """The same street from a car's 64 beams."""
    return _street(Scanner(2000, np.linspace(-24.8, 2, 64))).cloud(coloured=False)


def room():
    scanner, floor = Scanner(640, np.linspace(-60, 80, 250)), -1.5
    scanner.level(floor, GROUND)
    scanner.level(1.2, CEILING)
    for low, high in (((-4, -3), (-3.9, 3)), ((4, -3), (4.1, 3)), ((-4, -3.1), (4, -3)), ((-4, 3), (4, 3.1))):
        scanner.box((*low, floor), (*high, 1.2), WALL)
    for angle in np.linspace(0, 6, 10):
        size, corner = scanner.rng.uniform(0.4, 1.1, 3), np.array([3 * np.cos(angle), 2 * np.sin(angle), floor])
        scanner.box(corner, corner + size, FURNITURE)
    return scanner.cloud()
